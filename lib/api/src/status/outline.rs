//! A status in words, which the terminal and the web page only lay out.

use k8s_openapi::jiff::Timestamp;

use super::{Cache, Certificate, Link, Member, Node, Reboot, Status, Works};
use crate::ota::{State, Upgrade};

/// How much attention a section needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
    /// None.
    Well,
    /// Some.
    Uneasy,
    /// Something is wrong.
    Bad,
}

/// One subject of a status. Any of its text may come from a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Such as `Link`.
    pub title: &'static str,
    /// How it stands.
    pub mood: Mood,
    /// The same in a line.
    pub summary: String,
    /// The details.
    pub lines: Vec<String>,
}

impl Status {
    /// A heading and its sections, for each role.
    pub fn outline(&self) -> Vec<(String, Vec<Section>)> {
        let node = self.node.iter().map(|it| (format!("Node {}", it.name), self.of_node(it)));
        let member = self.member.iter();
        node.chain(member.map(|it| (format!("Member {}", it.name), self.of_member(it)))).collect()
    }

    /// The release, the time and the uptime.
    pub fn footer(&self) -> String {
        let Self { version, time, .. } = self;
        format!("bothy-agent {version}, running for {}, at {time}", span(self.uptime_seconds))
    }

    fn of_node(&self, node: &Node) -> Vec<Section> {
        let answers = ["yes, its pods would come back", "NO, not everything would come back"];
        vec![
            reboot("Offline reboot", &node.reboot, answers),
            link(&node.link),
            self.certificates(&node.certificates),
            cache(node.cache.as_ref()),
            upgrades(&node.upgrades, node.upgrades_problem.as_ref()),
        ]
    }

    fn of_member(&self, member: &Member) -> Vec<Section> {
        let answers = ["yes, repairs would go on", "NO, repairs would wait for the link"];
        let problems =
            Vec::from_iter(member.election_problem.iter().chain(&member.conflict).cloned());
        let mood = if problems.is_empty() { Mood::Well } else { Mood::Bad };
        vec![
            reboot("Offline restart", &member.reboot, answers),
            link(&member.link),
            self.certificates(&member.certificates),
            section("Replica", mood, member.election.clone(), problems),
            works(member.works.as_ref()),
        ]
    }

    fn certificates(&self, all: &[Certificate]) -> Section {
        let line = |Certificate { name, expires, renews, problem, .. }: &Certificate| match (
            problem, expires, renews,
        ) {
            (Some(problem), ..) => format!("{name}: {problem}"),
            (_, None, _) => format!("{name}: none is in use"),
            (_, Some(end), None) => {
                format!("{name}: expires {}; the agent does not renew it", self.when(end))
            }
            (_, Some(end), Some(due)) => {
                format!("{name}: expires {}; renewal {}", self.when(end), self.when(due))
            }
        };
        let (mood, summary) = match all.iter().any(|it| it.problem.is_some()) {
            true => (Mood::Bad, "need attention"),
            false => (Mood::Well, "in order"),
        };
        section("Certificates", mood, summary.into(), all.iter().map(line))
    }

    fn when(&self, time: &str) -> String {
        let second = |time: &str| time.parse().map(Timestamp::as_second);
        match (second(time), second(&self.time)) {
            (Ok(then), Ok(now)) if then >= now => format!("in {}", span(then.abs_diff(now))),
            (Ok(then), Ok(now)) => format!("{} ago", span(then.abs_diff(now))),
            _ => time.into(),
        }
    }
}

fn section(
    title: &'static str,
    mood: Mood,
    summary: String,
    lines: impl IntoIterator<Item = String>,
) -> Section {
    Section { title, mood, summary, lines: lines.into_iter().collect() }
}

fn reboot(title: &'static str, reboot: &Reboot, [yes, no]: [&str; 2]) -> Section {
    let (mood, answer) = if reboot.survives { (Mood::Well, yes) } else { (Mood::Bad, no) };
    let missing = reboot.missing.iter().map(|what| format!("Missing: {what}"));
    let cautions = reboot.cautions.iter().map(|what| format!("Note: {what}"));
    section(title, mood, answer.into(), missing.chain(cautions))
}

fn link(link: &Link) -> Section {
    let mood = match link.state.as_str() {
        "up" => Mood::Well,
        "down" => Mood::Bad,
        _ => Mood::Uneasy,
    };
    let (sent, received) = (size(link.sent_bytes), size(link.received_bytes));
    let outages = count(link.outages, "outage");
    let traffic = format!("{sent} sent, {received} received and {outages} since the start");
    let summary = match link.servers.join(", ") {
        servers if servers.is_empty() => link.state.clone(),
        servers => format!("{}, to {servers}", link.state),
    };
    section("Link", mood, summary, link.cause.iter().cloned().chain([traffic]))
}

fn cache(cache: Option<&Cache>) -> Section {
    let Some(cache) = cache else {
        return section("Cache", Mood::Well, "none, on a cloud node".into(), None);
    };
    let (used, limit) = (size(cache.bytes), size(cache.limit_bytes));
    let summary = format!("{}, {used} of {limit}", count(cache.views as u64, "view"));
    let behind = cache.behind.then(|| "changes cannot be written to disk".into());
    let events = (cache.queued_events > 0)
        .then(|| format!("{} waiting for the link", count(cache.queued_events as u64, "Event")));
    let mood = if cache.behind { Mood::Bad } else { Mood::Well };
    section("Cache", mood, summary, behind.into_iter().chain(events))
}

fn upgrades(all: &[Upgrade], problem: Option<&String>) -> Section {
    let open: Vec<_> = all.iter().filter(|it| it.state != State::Current).collect();
    let failed = open.iter().any(|it| matches!(it.state, State::Failed | State::PullFailed));
    let (mood, summary) = match (problem, all.len(), open.len()) {
        (Some(problem), ..) => (Mood::Uneasy, format!("not known: {problem}")),
        (_, 0, _) => (Mood::Well, "none".into()),
        (_, all, 0) => (Mood::Well, format!("{}, all current", count(all as u64, "pod"))),
        (_, all, open) => {
            let mood = if failed { Mood::Bad } else { Mood::Uneasy };
            (mood, format!("{open} of {} not current", count(all as u64, "pod")))
        }
    };
    let line = |it: &&Upgrade| {
        with_detail(format!("{}/{}: {:?}", it.namespace, it.pod, it.state), &it.detail)
    };
    section("Upgrades", mood, summary, open.iter().map(line))
}

fn works(works: Option<&Works>) -> Section {
    let Some(Works { total, applied, synced, age_seconds, others }) = works else {
        return section("Works", Mood::Uneasy, "known only to the replica that leads".into(), None);
    };
    let age = if *synced { String::new() } else { format!(", as of {} ago", span(*age_seconds)) };
    let mood = match others.iter().any(|work| matches!(&*work.state, "failed" | "held")) {
        true => Mood::Bad,
        false if *synced && others.is_empty() => Mood::Well,
        false => Mood::Uneasy,
    };
    let lines =
        others.iter().map(|it| with_detail(format!("{}: {}", it.name, it.state), &it.detail));
    let unnamed = total.saturating_sub(applied + others.len());
    let more = (unnamed > 0).then(|| format!("and {unnamed} more"));
    section("Works", mood, format!("{applied} of {total} applied{age}"), lines.chain(more))
}

fn with_detail(line: String, detail: &str) -> String {
    if detail.is_empty() { line } else { format!("{line}: {detail}") }
}

fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn span(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let fitting = units.into_iter().find(|(length, _)| seconds >= 2 * length);
    let (length, unit) = fitting.unwrap_or((1, "second"));
    count(seconds / length, unit)
}

/// Bytes, in the largest unit of which there are ten.
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (shift, unit) =
        units.into_iter().find(|(shift, _)| bytes >> shift >= 10).unwrap_or((0, "B"));
    format!("{} {unit}", bytes >> shift)
}

#[cfg(test)]
mod tests {
    use super::{super::Work, *};

    #[test]
    fn times_are_told_from_the_agents_present() {
        let status = Status { time: "2030-01-10T00:00:00Z".into(), ..Status::default() };
        for (time, words) in [
            ("2030-01-10T00:00:01Z", "in 1 second"),
            ("2030-01-10T01:59:00Z", "in 119 minutes"),
            ("2031-01-10T00:00:00Z", "in 365 days"),
            ("2030-01-09T12:00:00Z", "12 hours ago"),
            ("soon", "soon"),
        ] {
            assert_eq!(status.when(time), words);
        }
        assert_eq!([size(0), size(10_239), size(128 << 20)], ["0 B", "10239 B", "128 MiB"]);
    }

    #[test]
    fn works_that_are_not_named_are_counted() {
        let failed = Work { name: "a".into(), state: "failed".into(), detail: "no".into() };
        let all =
            Works { total: 5, applied: 2, synced: false, age_seconds: 300, others: vec![failed] };
        let section = works(Some(&all));
        assert_eq!(section.mood, Mood::Bad);
        assert_eq!(section.summary, "2 of 5 applied, as of 5 minutes ago");
        assert_eq!(section.lines, ["a: failed: no", "and 2 more"]);
    }
}
