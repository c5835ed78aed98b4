//! The flags that the agent was given.

use super::flag::Role;

pub type Given = bothy_flags::Given<Role>;
pub type Entry = bothy_flags::Entry<Role>;
