//! Who gets in by which port, and as whom.

mod budgets;
mod edge;
mod guards;
mod interface;
mod pods;
mod table;
