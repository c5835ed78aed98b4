//! `bothy join`

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bothy_daemon::shutdown;

use super::{
    change::{self, Change},
    flags::Join,
    hub::{self, Hub},
    plan::{self, KUBECONFIG, Plan},
    record::{self, Record},
    redirect, say,
    step::Step,
    systemctl::{self, AGENT, KUBELET},
};
use crate::admin::Admin;

const STATUS: &str = "`bothy status` says when the node would survive an offline reboot.\n";
const KUBE_PROXY_POD: &str = "A kube-proxy pod that was running goes on using the API server. \
    Delete it, and its successor uses the hub.\n";

pub async fn run(options: &Join) -> Result<String> {
    options.yurtadm.check()?;
    let token = options.token.read().await?;
    let _charge = record::take_charge()?;
    match Record::load()? {
        Some(record) if record.complete => return confirm(&record, options).await,
        Some(_) if options.dry_run.is_on => {
            return Ok(
                "A join or a reset was cut short. A join would first undo what is left of it, \
                as `bothy reset --dry-run` shows.\n"
                    .into(),
            );
        }
        Some(mut record) => {
            say("A join or a reset was cut short. Undoing what is left of it.");
            record.undo().await?;
        }
        None => {}
    }

    let mut plan = Plan::make(options, token).await?;
    if options.dry_run.is_on {
        let [agent, clients] = [plan.agent, plan.clients]
            .map(|steps| steps.iter().map(Step::describe).collect::<String>());
        return Ok(format!(
            "{agent}Wait until the hub answers\n{clients}Wait until kubelet reports through it\n\
             This was a dry run: nothing has changed.\n"
        ));
    }
    let signal = shutdown::on_signal().context("cannot catch signals")?;
    let outcome = signal.run_until_cancelled(carry_out(&mut plan, options.timeout)).await;
    if let Err(error) = outcome.unwrap_or_else(|| Err(anyhow!("interrupted"))) {
        say("The join has failed. Undoing it.");
        match plan.record.undo().await {
            Ok(()) => bail!(
                "{error:#}\nThe node is as it was. `journalctl -u bothy-agent -u kubelet` may say more"
            ),
            Err(undoing) => {
                bail!("{error:#}\nThen {undoing:#}\nRun `bothy reset` to undo the rest")
            }
        }
    }
    let pod = if plan.has_kube_proxy { "" } else { KUBE_PROXY_POD };
    Ok(format!("{} is behind the agent.\n{pod}{STATUS}", plan.record.node))
}

async fn carry_out(plan: &mut Plan, limit: Duration) -> Result<()> {
    let Plan { record, token, agent, clients, .. } = plan;
    let hub = Hub::of(record);
    for step in agent {
        step.take(record).await?;
    }
    hub.listening(limit).await?;
    if let Some((token, authority)) = token {
        hub::give_token(Admin(record.admin), token, &authority.pins()).await?;
    }
    hub.answering(limit).await?;
    for step in clients {
        step.take(record).await?;
    }
    check_kubelet().await?;
    hub.kubelet_reporting(&record.node, limit).await?;
    record.complete = true;
    record.save()
}

async fn check_kubelet() -> Result<()> {
    let service = systemctl::service(KUBELET).await?.unwrap_or_default();
    ensure!(
        redirect::is_in_force(&service, &[("kubeconfig", KUBECONFIG.into())]),
        "kubelet's --kubeconfig is not {KUBECONFIG}: `systemctl cat kubelet` shows what overrides it"
    );
    Ok(())
}

/// A join of a node that has joined changes nothing, and says whether all is still in place.
async fn confirm(record: &Record, options: &Join) -> Result<String> {
    let asked = plan::request(options);
    let mut both = asked.iter().chain(&record.request);
    if let Some((name, _)) = both.find(|it| !(asked.contains(it) && record.request.contains(it))) {
        bail!(
            "{} has joined already, and {name} was different then. Edit /etc/bothy/agent.yaml and \
             restart bothy-agent, or run `bothy reset` and join again",
            record.node
        );
    }
    for change in &record.changes {
        if let Change::File { path, .. } = change {
            ensure!(change::exists(path), "{path:?} has gone: run `bothy reset` and join again");
        }
    }
    check_kubelet().await?;
    ensure!(
        systemctl::is_running(AGENT).await?,
        "{} has joined, but its agent is stopped: run `systemctl start bothy-agent`",
        record.node
    );
    let unused = "The token was not used: `bothy renew certificate` hands one over.\n";
    let unused = if options.token.is_given() { unused } else { "" };
    Ok(format!("{} is behind the agent already: nothing has changed.\n{unused}", record.node))
}
