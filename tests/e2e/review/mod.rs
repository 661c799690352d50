//! Plans that a reviewer can read, and the flow of a pull request.

mod all_projects;
mod checkout;
mod markdown;
mod masking;
mod reasons;
