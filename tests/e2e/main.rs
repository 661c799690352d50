//! End-to-end tests: the real binary, on real workspaces, over loopback. One binary, with a module for each topic.

mod support;
