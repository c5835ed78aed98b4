//! What the CRD refuses and accepts, by dry runs.

use super::*;

#[tokio::test]
async fn quotas_are_checked() {
    let api = shared().await.0.admin().keep_alive();
    let path = format!("/apis/{POLICY}/namespaces/default/federatedresourcequotas");
    eventually("the kind", async || api.try_get(&path).await).await;
    let check = async |name: &str, spec: Value, refusal: &str| {
        let quota =
            json!({"apiVersion": POLICY, "kind": KIND, "metadata": {"name": name}, "spec": spec});
        let request = api.request("POST", &format!("{path}?dryRun=All&fieldValidation=Strict"));
        let answer = request.json(&quota).send().await.json();
        let said = answer["message"].as_str().unwrap_or_default();
        assert!(
            said.contains(refusal) && said.is_empty() == refusal.is_empty(),
            "{refusal}: {said}"
        );
    };
    // `OVERALL | HARD OF a | HARD OF b | PART OF THE REFUSAL`
    let table = "
        cpu: 2, memory: 2Gi | cpu: 1, memory: 1Gi | cpu: 1000m, memory: 1024Mi |
        cpu: '0.3', pods: 0 | cpu: 100m | cpu: '0.2' |
        requests.a.io/gpu: 1, count/jobs.batch: 1k, limits.cpu: '1e3', hugepages-2Mi: 1Gi | | |
        cpu: 2, memory: 2Gi | cpu: 1, memory: 1Gi | memory: 1025Mi | the assignments of memory add up to more than overall
        cpu: 2 | cpu: 2 | cpu: 1m | the assignments of cpu add up
        cpu: 2 | cpu: 1 | pods: 1 | the assignment of b has a resource that overall lacks
        cpus: 2 | | | the key cpus is not a resource of a quota
        a b/c: 2 | | | the key a b/c is not
        cpu: -1 | | | greater than or equal to 0
        cpu: 1 | cpu: -1m | | should match
        memory: 1GB | | | should match
        cpu: '1e999999999' | cpu: 1 | | should match";
    let map = |fields: &str| serde_saphyr::from_str::<Value>(&format!("{{{fields}}}")).unwrap();
    let part = |member: &str, hard: &Value| json!({"clusterName": member, "hard": hard});
    for row in table.trim().lines() {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let parts = [part("a", &map(cells[1])), part("b", &map(cells[2]))];
        check("team", json!({"overall": map(cells[0]), "staticAssignments": parts}), cells[3])
            .await;
    }
    let one = json!({"cpu": 1});
    let with = |parts: Value| json!({"overall": {"cpu": 2}, "staticAssignments": parts});
    check("team", with(json!([part("a", &one), part("a", &one)])), "Duplicate value").await;
    check("team", with(json!([part("A/b", &one)])), "should match").await;
    check("team", with(json!([{"clusterName": "a"}])), "hard: Required").await;
    check("team", json!({}), "overall: Required").await;
    check(&"n".repeat(63), json!({"overall": {}}), "").await;
    check(&"n".repeat(64), json!({"overall": {}}), "63").await;

    // The largest that the manual allows stays within the budget of the rules.
    let all = |amount: &str| Value::from_iter((0..32).map(|n| (format!("a.io/r{n}"), amount)));
    for (count, refusal) in [(500, ""), (501, "16000 at most")] {
        let parts = Vec::from_iter((0..count).map(|n| part(&format!("m{n}"), &all("1Ki"))));
        check("team", json!({"overall": all("500Ki"), "staticAssignments": parts}), refusal).await;
    }
}
