//! The manager beside Karmada's controller manager, scheduler and webhook.

mod fleet;
mod karmada;
mod load;
mod programs;
mod stored;
mod turn;
mod writes;

use super::options::{Load, Options};
use super::report::Report;
pub use karmada::Karmada;
pub use load::Size;

pub async fn run(options: &Options, report: &mut Report) {
    if !options.wants(Load::ControlPlane) {
        return;
    }
    let size = options.size;
    report.note(format!(
        "The control plane had {} members and {} Deployments, so {} Works.",
        size.members,
        size.deployments,
        size.works()
    ));
    for _ in 0..options.runs {
        let ours = turn::take(size, None, report).await;
        if let Some(karmada) = &options.karmada {
            let theirs = turn::take(size, Some(karmada), report).await;
            stored::assert_same("the two sides' Works", &ours, &theirs);
        }
    }
    if options.karmada.is_some() {
        report.note("Both sides made Works of the same names, replicas and images.".into());
    }
}
