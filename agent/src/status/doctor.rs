//! The checks that only the agent can make, since they depend on its files and its network.

use bothy_api::status::{Check, size};
use bothy_enrol::{Condition, Monitor, show_time};
use bothy_link::{Exam, Link, Timestamp};
use futures::future::OptionFuture;
use nix::sys::statvfs::statvfs;
use tokio::{task::spawn_blocking, time::timeout};

use super::{Member, Node, PATIENCE, Site, rights, unsaved};

/// Beyond this a new certificate or token may seem to lie in the future.
const WRONG_CLOCK: u64 = 300;
const DRIFTING_CLOCK: u64 = 30;
/// A store that is rebuilt is on the disk twice for a while.
const LEAST_ROOM: u64 = 64 << 20;
const SET_THE_CLOCK: &str = "set it, and keep it set: timedatectl set-ntp true";

impl Site {
    pub(super) async fn doctor(&self) -> Vec<Check> {
        let node = OptionFuture::from(self.node.as_ref().map(Node::doctor));
        let member = OptionFuture::from(self.member.as_ref().map(Member::doctor));
        let (node, member, disk) = tokio::join!(node, member, self.disk());
        let of = |role: &'static str, checks: Option<Vec<Check>>| {
            checks.into_iter().flatten().map(move |check| Check { role: role.into(), ..check })
        };
        of("node", node).chain(of("member", member)).chain([disk]).collect()
    }

    async fn disk(&self) -> Check {
        let dir = self.root_dir.clone();
        let room = timeout(PATIENCE, spawn_blocking(move || statvfs(&dir))).await;
        let dir = self.root_dir.display();
        for (_, store) in self.stores() {
            if let Some(why) = unsaved(store).await {
                let remedy = format!("make room in {dir}, or mount it writable; the agent retries");
                return Check::failed("disk", why, &remedy);
            }
        }
        let Ok(Ok(Ok(room))) = room else {
            return Check::failed("disk", format!("{dir} cannot be read"), "see the kernel's log");
        };
        let free = room.blocks_available().saturating_mul(room.fragment_size());
        let cached = self.node.as_ref().and_then(|node| node.hub.cache()).map_or(0, |it| it.bytes);
        let detail = format!("{dir} has {} free", size(free));
        match &self.volatile {
            Some(why) => Check::failed("disk", why, "put it on a disk or a volume"),
            None if free < LEAST_ROOM.max(2 * cached) => {
                Check::warning("disk", detail, "make room")
            }
            None => Check::ok("disk", detail),
        }
    }
}

impl Node {
    async fn doctor(&self) -> Vec<Check> {
        let mut checks = connection(&self.link, self.certificates.iter().map(|it| &it.1)).await;
        let neighbours = self.hub.check_neighbours().await;
        checks.push(rights::of_node(&self.link, &self.namespace, neighbours.is_some()).await);
        checks.extend(neighbours);
        checks
    }
}

impl Member {
    async fn doctor(&self) -> Vec<Check> {
        let link = &self.readiness.link;
        let mut checks = connection(link, [&self.certificate].into_iter()).await;
        checks.push(rights::of_member(link, &self.name).await);
        checks.push(rights::in_member(&self.cluster).await);
        checks
    }
}

async fn connection(link: &Link, certificates: impl Iterator<Item = &Monitor>) -> Vec<Check> {
    let certificates: Vec<_> = certificates.map(Monitor::condition).collect();
    let exams = link.examine().await;
    let mut checks = vec![clock(&exams, &certificates, Timestamp::now().as_second())];
    checks.extend(exams.iter().map(dns));
    checks.extend(exams.iter().map(tls));
    let refusal = super::link(link).cause.filter(|_| link.is_refused());
    let mut problems = certificates.into_iter().map(|certificate| certificate.problem);
    let (client, serving) = (problems.next().flatten(), problems.next().flatten());
    let renew = "a request that waits needs bothy-manager, or `kubectl certificate approve`";
    checks.push(match client.or(refusal) {
        Some(problem) if link.is_up() => Check::warning("credentials", problem, renew),
        Some(problem) => {
            let remedy =
                "`bothy token create` at the centre gives a token with which to enrol again";
            Check::failed("credentials", problem, remedy)
        }
        None if let Some(problem) = serving => Check::warning("credentials", problem, renew),
        None if link.is_up() => Check::ok("credentials", "the control plane accepts them"),
        None => Check::skipped("credentials", "the link is not up"),
    });
    checks
}

fn clock(exams: &[Exam], certificates: &[Condition], now: i64) -> Check {
    let Some(skew) = exams.iter().find_map(|exam| exam.skew.clone()?.ok()) else {
        // A clock that is far out keeps TLS from working, and so from showing it.
        let issued = certificates.iter().filter_map(|it| Some(it.certificate.as_ref()?.not_before));
        return match issued.max().filter(|issued| now < *issued) {
            Some(issued) => {
                let (now, issued) = (show_time(now), show_time(issued));
                let detail = format!("it says {now}, but a certificate dates from {issued}");
                Check::failed("clock", detail, SET_THE_CLOCK)
            }
            None => {
                let now = show_time(now);
                Check::skipped("clock", format!("it says {now}; no API server has told the time"))
            }
        };
    };
    let (seconds, side) = (skew.unsigned_abs(), if skew > 0 { "behind" } else { "ahead of" });
    let detail = format!("it is {seconds} s {side} the API server's");
    match seconds {
        ..=DRIFTING_CLOCK => {
            Check::ok("clock", format!("within {DRIFTING_CLOCK} s of the API server's"))
        }
        _ if seconds <= WRONG_CLOCK => Check::warning("clock", detail, SET_THE_CLOCK),
        _ => Check::failed("clock", detail, SET_THE_CLOCK),
    }
}

fn dns(Exam { host, addresses, .. }: &Exam) -> Check {
    match addresses {
        _ if host.parse::<std::net::IpAddr>().is_ok() => {
            Check::ok("dns", format!("{host} needs none"))
        }
        Ok(addresses) => {
            let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
            Check::ok("dns", format!("{host} is {}", addresses.join(", ")))
        }
        Err(why) => {
            let remedy = "check the name and /etc/resolv.conf, or put the name in /etc/hosts";
            Check::failed("dns", format!("{host}: {why}"), remedy)
        }
    }
}

fn tls(Exam { server, addresses, skew, .. }: &Exam) -> Check {
    match skew {
        Some(Ok(_)) => Check::ok("tls", format!("{server} answers, and is trusted")),
        Some(Err(why)) => {
            let remedy = match why.starts_with("TLS") {
                true => "check the clock, the CA, and that the server's certificate has this name",
                false => "check the route, firewalls and HTTPS_PROXY; in an outage, wait",
            };
            Check::failed("tls", format!("{server}: {why}"), remedy)
        }
        None if addresses.is_err() => Check::skipped("tls", format!("{server} has no address")),
        None => Check::skipped("tls", "no CA is known before the enrolment"),
    }
}

#[cfg(test)]
mod tests {
    use bothy_api::status::Outcome;

    use super::*;

    #[test]
    fn the_clock_is_judged_by_the_first_server_that_tells_the_time() {
        let exam = |skew| Exam {
            server: "https://api.example".parse().unwrap(),
            host: "api.example".into(),
            addresses: Ok(Vec::new()),
            skew: Some(skew),
        };
        for (skew, result, words) in [
            (Ok(-30), Outcome::Ok, "within 30 s"),
            (Ok(31), Outcome::Warning, "31 s behind"),
            (Ok(-301), Outcome::Failed, "301 s ahead of"),
            (Err("refused".into()), Outcome::Skipped, "1970-01-01"),
        ] {
            let check = clock(&[exam(Err("silent".into())), exam(skew)], &[], 0);
            assert!(check.result == result && check.detail.contains(words), "{check:?}");
        }
    }
}
