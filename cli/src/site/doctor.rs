//! `bothy doctor`

use anyhow::Result;
use bothy_api::status::{Check, DOCTOR, Outcome, STATUS, Status};
use clap::Args;

use super::wiring;
use crate::{
    Report,
    admin::Address,
    output::{Output, harmless, note, table},
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    output: Output,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let checks = self.checks().await;
        let passed = checks.iter().all(|check| check.result != Outcome::Failed);
        Ok(Report { text: self.output.render(&checks, |_| text(&checks))?, passed })
    }

    async fn checks(&self) -> Vec<Check> {
        let admin = self.address.find().await;
        let examine = async {
            let status: Status = admin.get(STATUS).await?;
            note("Checking. A server that does not answer takes up to half a minute.");
            anyhow::Ok((status, admin.get::<Vec<Check>>(DOCTOR).await?))
        };
        match examine.await {
            Ok((status, theirs)) => {
                let agent =
                    Check::ok("agent", format!("{} answers at {}", status.version, admin.0));
                let mut checks: Vec<_> = [agent].into_iter().chain(theirs).collect();
                if let Some(node) = status.node {
                    checks.push(wiring::check(node.proxy.parse().ok()).await);
                }
                checks
            }
            Err(error) => {
                let remedy = "`systemctl status bothy-agent` and `journalctl -u bothy-agent` say why it is not running";
                let agent = Check::failed("agent", format!("{error:#}"), remedy);
                let others = Check::skipped("others", "the agent makes them, with its own files");
                vec![agent, others, wiring::check(None).await]
            }
        }
    }
}

fn text(checks: &[Check]) -> String {
    let has = |role| checks.iter().any(|check| check.role == role);
    let name = |check: &Check| match has("node") && has("member") && !check.role.is_empty() {
        true => format!("{}: {}", check.role, check.name),
        false => check.name.clone(),
    };
    let result = |check: &Check| match check.result {
        Outcome::Ok => "ok",
        Outcome::Skipped => "skipped",
        Outcome::Warning => "WARNING",
        Outcome::Failed => "FAILED",
    };
    let mut rows = vec![["CHECK", "RESULT", "DETAIL"].map(String::from)];
    rows.extend(checks.iter().map(|it| [name(it), result(it).into(), it.detail.clone()]));
    let remedies = checks.iter().filter(|check| !check.remedy.is_empty());
    let remedies: String =
        remedies.map(|it| harmless(&format!("  {}: {}", name(it), it.remedy)) + "\n").collect();
    let heading = if remedies.is_empty() { "" } else { "\nWhat to do:\n" };
    table(&rows) + heading + &remedies
}
