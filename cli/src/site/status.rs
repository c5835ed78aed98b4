//! `bothy status`

use std::time::Duration;

use anyhow::Result;
use bothy_api::status::{Certificate, Reboot, STATUS, Section, Status};
use clap::Args;

use crate::{
    Report,
    admin::Address,
    output::{Output, harmless},
    progress::{self, Look, duration},
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    output: Output,
    /// Wait until an offline reboot is safe, for five minutes or as in --wait=90s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "5m")]
    wait: Option<Duration>,
}

impl Options {
    pub async fn run(self) -> Result<Report> {
        let ask = async || self.address.find().await.get::<Status>(STATUS).await;
        let look = async || {
            let status = match ask().await {
                Ok(status) => status,
                // It may be starting.
                Err(error) => return Ok(Look::NotYet(format!("{error:#}"))),
            };
            let missing = answers(&status).flat_map(|reboot| &reboot.missing).next().cloned();
            Ok(missing.map_or(Look::Done(status), Look::NotYet))
        };
        let waited = match self.wait {
            Some(limit) => progress::wait("an offline reboot to be safe", limit, look).await.ok(),
            None => None,
        };
        let status = match waited {
            Some(status) => status,
            None => ask().await?,
        };
        let passed = answers(&status).all(|reboot| reboot.survives);
        Ok(Report { text: self.output.render(&status, |wide| text(&status, wide))?, passed })
    }
}

fn answers(status: &Status) -> impl Iterator<Item = &Reboot> {
    let node = status.node.iter().map(|node| &node.reboot);
    node.chain(status.member.iter().map(|member| &member.reboot))
}

fn text(status: &Status, wide: bool) -> String {
    let mut lines = Vec::new();
    for (heading, sections) in status.outline() {
        lines.push(heading);
        for Section { title, summary, lines: details, .. } in sections {
            lines.push(format!("  {:<18}{summary}", format!("{title}:")));
            lines.extend(details.iter().map(|detail| format!("{:20}- {detail}", "")));
        }
        lines.push(String::new());
    }
    let of_node = status.node.iter().flat_map(|node| &node.certificates);
    let certificates = of_node.chain(status.member.iter().flat_map(|it| &it.certificates));
    for Certificate { name, subject, expires, .. } in certificates.filter(|_| wide) {
        let held = subject.as_ref().zip(expires.as_ref());
        lines.extend(
            held.map(|(who, end)| format!("The {name} certificate names {who} until {end}")),
        );
    }
    lines.push(status.footer());
    lines.iter().map(|line| harmless(line) + "\n").collect()
}
