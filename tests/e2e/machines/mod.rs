//! Proxmox guests on a simulated cluster, and what runs on them over real SSH and Ansible.

mod ansible;
mod attached;
mod guests;
mod homelab;
pub(crate) mod simulator;
mod ssh;
mod sshd;
mod terminals;
