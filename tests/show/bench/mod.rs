//! The agent and the manager against their budgets and their peers. A wrong answer ends the run; a missed goal is marked.

mod budgets;
mod control_plane;
mod member;
mod node;
mod options;
mod report;
mod services;
mod stencil;

use options::Load;
pub use options::Options;
use report::Report;

pub async fn run(options: &Options) {
    let mut report = Report::default();
    if options.wants(Load::Budgets) {
        budgets::run(&mut report).await;
    }
    node::run(options, &mut report).await;
    member::run(options, &mut report).await;
    control_plane::run(options, &mut report).await;
    println!("{}", report.table(&options.measured()));
    let json = format!("{:#}\n", report.json());
    match &options.json {
        Some(file) => std::fs::write(file, json).expect("writing --json"),
        None => print!("{json}"),
    }
}
