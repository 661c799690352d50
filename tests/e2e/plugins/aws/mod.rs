//! The standard AWS components, on the real provider against moto. The provider is slow to start and sleeps on every
//! write to a load balancer, so each test tells a long story.

mod accounts;
mod balancing;
mod cloud;
mod marks;
mod permissions;
