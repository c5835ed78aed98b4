//! Wrongs that the campaign does itself, behind the oracle's back. An oracle that misses one proves nothing.

use anyhow::{Result, bail, ensure};
use bothy_tests::{insist, temp_dir};
use serde_json::json;

use super::faults::copy_over;
use super::lane::Lane;
use super::objects::{Kind, PAYLOAD, delivered, payload, slot_name};
use super::oracle::Sighting;

fn caught<T>(wrong: &str, verdict: Result<T>, wanted: &str) -> Result<()> {
    let Err(error) = verdict else { bail!("the oracle missed {wrong}") };
    let said = format!("{error:#}");
    ensure!(said.contains(wanted), "the oracle took {wrong} for something else: {said}");
    println!("Control: {wrong} is caught: {said}");
    Ok(())
}

impl Lane<'_> {
    /// The lane must have passed a check, and is of no use afterwards.
    pub async fn run_controls(&mut self) -> Result<()> {
        let (world, name) = (self.world, slot_name(0));
        let change = |text: &str| json!({"metadata": {"annotations": {PAYLOAD: text}}});
        let (home, store) = (temp_dir(), self.disk.state().join("hub"));
        let backup = home.path().join("backup");
        self.agent.kill();
        copy_over(&store, &backup).await;
        self.agent.restart().await;
        let widget = format!("{}/{name}", Kind::Widget.path(self.name));
        insist(&world.central.cluster.admin(), "PATCH", &widget, &change("control"), 200).await;
        self.check().await?;

        let (query, record) = (&self.queries[0], &world.central.record);
        let Sighting::List(version, mut items) = query.view().await? else { bail!("no list") };
        let verdict = query.judge(record, &Sighting::List(version, items[1..].into())).await;
        caught("a list that lacks an object", verdict, "wrongly deleted")?;
        items[0].digest ^= 1;
        let verdict = query.judge(record, &Sighting::List(version, items)).await;
        caught("an altered object", verdict, "never had")?;

        self.agent.kill();
        copy_over(&backup, &store).await;
        self.link.refuse();
        self.agent.restart().await;
        caught("a disk that forgets a commit", self.views_are_kept().await, "a commit is lost")?;

        let (member, [(path, _), _]) = (world.member.cluster.admin(), delivered(self.name));
        let unasked = change(&payload(u64::MAX, ""));
        self.agent.kill();
        insist(&member, "PATCH", &format!("{path}/{name}"), &unasked, 200).await;
        caught("a write that no Work asked for", self.judge_member().await, "never had")?;
        insist(&member, "DELETE", &format!("{path}/{}", slot_name(1)), &json!({}), 404).await;
        caught("the deletion of a wanted object", self.judge_member().await, "wrongly deleted")
    }
}
