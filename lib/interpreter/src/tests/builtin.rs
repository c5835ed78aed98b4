use bothy_api::workload::StatusItem;
use serde_json::{Value, json};

use super::{merged, object};
use crate::Interpreter;

/// Each paragraph of `table` is a line with a type, then values in YAML.
fn rows<const N: usize>(table: &str) -> impl Iterator<Item = (&str, [Value; N])> {
    table.trim().split("\n\n").map(|row| {
        let (of, values) = row.trim().split_once('\n').unwrap();
        let values: Vec<Value> = serde_saphyr::from_str(&format!("[{values}]")).unwrap();
        (of, values.try_into().unwrap())
    })
}

#[tokio::test]
async fn health_follows_the_rule_of_each_kind() {
    // A healthy object, and changes of which each makes it unhealthy.
    let table = "
        apps/v1 Deployment
        {metadata: {generation: 2}, spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 2, availableReplicas: 2}},
        [{metadata: {generation: 3}}, {spec: {replicas: 3}}, {status: {availableReplicas: 1}}, {status: null}]

        apps/v1 StatefulSet
        {spec: {replicas: 0}}, [{spec: {replicas: 1}}]

        apps/v1 ReplicaSet
        {spec: {replicas: 1}, status: {availableReplicas: 1}}, [{spec: {replicas: 2}}, {metadata: {generation: 1}}]

        apps/v1 DaemonSet
        {status: {desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}},
        [{status: {desiredNumberScheduled: 2}}, {status: {numberAvailable: 0}}]

        v1 Service
        {}, [{spec: {type: LoadBalancer}}]

        networking.k8s.io/v1 Ingress
        {status: {loadBalancer: {ingress: [{hostname: a}]}}}, [{status: {loadBalancer: {ingress: [{}]}}}]

        v1 Pod
        {status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}},
        [{status: {phase: Failed}}, {status: {conditions: []}}]

        v1 PersistentVolumeClaim
        {status: {phase: Bound}}, [{status: {phase: Pending}}]

        policy/v1 PodDisruptionBudget
        {status: {currentHealthy: 1, desiredHealthy: 1}}, [{status: {desiredHealthy: 2}}]

        example.com/v1 Deployment
        {spec: {replicas: 1}}, []";
    let interpreter = Interpreter::default();
    for (of, [healthy, changes]) in rows(table) {
        let healthy = object(of, healthy);
        assert!(interpreter.health(&healthy).await.unwrap(), "{of}");
        for change in changes.as_array().unwrap() {
            assert!(!interpreter.health(&merged(&healthy, change)).await.unwrap(), "{of} {change}");
        }
    }
}

#[tokio::test]
async fn each_kind_reports_its_part_of_the_status() {
    let table = "
        apps/v1 Deployment
        {metadata: {generation: 4, annotations: {resourcetemplate.karmada.io/generation: '2'}},
         status: {observedGeneration: 3, replicas: 2, readyReplicas: 0, conditions: [1]}},
        {generation: 4, resourceTemplateGeneration: 2, observedGeneration: 3, replicas: 2}

        apps/v1 StatefulSet
        {status: {currentReplicas: 1, observedGeneration: 1}}, {replicas: 0, availableReplicas: 0, currentReplicas: 1}

        batch/v1 Job
        {status: {active: 1, ready: 1, startTime: t}}, {active: 1, startTime: t}

        v1 Service
        {status: {loadBalancer: {}}}, null

        v1 Service
        {spec: {type: LoadBalancer}, status: {loadBalancer: {}, conditions: [1]}}, {loadBalancer: {}}

        autoscaling/v2 HorizontalPodAutoscaler
        {status: {currentReplicas: 1, desiredReplicas: 2, conditions: [1]}}, {currentReplicas: 1, desiredReplicas: 2}

        example.com/v1 Kiln
        {status: {any: [1]}}, {any: [1]}

        v1 ConfigMap
        {}, null";
    for (of, [fields, wanted]) in rows(table) {
        let status = Interpreter::default().reflect_status(&object(of, fields)).await.unwrap();
        assert_eq!(json!(status), wanted, "{of}");
    }
}

#[tokio::test]
async fn replicas_are_counted_with_their_needs_and_revised() {
    let table = "
        v1 Pod
        {nodeSelector: {a: b}, overhead: {cpu: 50m},
         containers: [{resources: {requests: {cpu: 100m}, limits: {cpu: 1, memory: 1Gi}}},
                      {resources: {requests: {cpu: 0.2, memory: 512Mi, a/gpu: 0}}}],
         initContainers: [{resources: {requests: {cpu: 2, memory: 1Mi}}}]},
        1, {nodeClaim: {nodeSelector: {a: b}}, resourceRequest: {cpu: 2050m, memory: 1536Mi}}

        apps/v1 Deployment
        {replicas: 3, template: {spec: {tolerations: [{key: k}]}}}, 3, {nodeClaim: {tolerations: [{key: k}]}}

        apps/v1 StatefulSet
        {}, 1, null

        batch/v1 Job
        {parallelism: 9, completions: 7}, 7, null";
    let interpreter = Interpreter::default();
    for (of, [spec, count, needs]) in rows(table) {
        let workload = object(of, json!({"spec": spec}));
        let found = interpreter.replicas(&workload).await.unwrap().unwrap();
        assert_eq!((json!(found.count), json!(found.requirements)), (count, needs), "{of}");
        match interpreter.revise_replicas(&workload, 5).await {
            Ok(five) => assert_eq!(interpreter.replicas(&five).await.unwrap().unwrap().count, 5),
            Err(_) => assert_eq!(of, "v1 Pod"),
        }
    }
    assert_eq!(interpreter.replicas(&object("v1 Secret", json!({}))).await.unwrap(), None);
}

#[tokio::test]
async fn dependencies_are_found_wherever_they_are_named() {
    let table = "
        apps/v1 StatefulSet
        {volumeClaimTemplates: [{metadata: {name: own}}], template: {spec: {
          serviceAccountName: default, imagePullSecrets: [{name: pull}],
          initContainers: [{envFrom: [{configMapRef: {name: env}}]}],
          containers: [{env: [{valueFrom: {secretKeyRef: {name: pull}}}]}],
          volumes: [{persistentVolumeClaim: {claimName: own}}, {persistentVolumeClaim: {claimName: data}},
                    {projected: {sources: [{secret: {name: key}}]}}]}}},
        [ConfigMap env, PersistentVolumeClaim data, Secret key, Secret pull]

        batch/v1 CronJob
        {jobTemplate: {spec: {template: {spec: {serviceAccountName: sa}}}}}, [ServiceAccount sa]

        networking.k8s.io/v1 Ingress
        {tls: [{secretName: tls}, {}]}, [Secret tls]

        multicluster.x-k8s.io/v1alpha1 ServiceImport
        {}, ['EndpointSlice ', Service derived-web]";
    for (of, [spec, wanted]) in rows(table) {
        let object =
            object(of, json!({"metadata": {"namespace": "ns", "name": "web"}, "spec": spec}));
        let found = Interpreter::default().dependencies(&object).await.unwrap();
        assert!(found.iter().all(|dependency| dependency.namespace == "ns"));
        assert_eq!(
            Value::from_iter(found.iter().map(|d| format!("{} {}", d.kind, d.name))),
            wanted
        );
    }
}

#[tokio::test]
async fn the_statuses_of_members_are_summed_up() {
    // The template, the statuses of members m0 and m1, and the result.
    let table = "
        apps/v1 Deployment
        {metadata: {generation: 2}, status: {unavailableReplicas: 1}},
        [{replicas: 1, generation: 5, observedGeneration: 5, resourceTemplateGeneration: 2}, {replicas: 2, resourceTemplateGeneration: 2}],
        {replicas: 3, observedGeneration: 2}

        apps/v1 Deployment
        {metadata: {generation: 2}, status: {observedGeneration: 1}}, [{resourceTemplateGeneration: 2}, null], {observedGeneration: 1}

        apps/v1 ReplicaSet
        {metadata: {generation: 2}}, [{generation: 5, observedGeneration: 4, resourceTemplateGeneration: 2}], {replicas: 0}

        networking.k8s.io/v1 Ingress
        {}, [{loadBalancer: {ingress: [{ip: b}, {ip: a}]}}, {loadBalancer: {ingress: [{ip: b}]}}],
        {loadBalancer: {ingress: [{ip: a}, {ip: b}]}}

        batch/v1 Job
        {}, [{succeeded: 1, startTime: 2020-01-02T00:00:00Z, completionTime: 2020-01-03T00:00:00Z, conditions: [{type: Complete, status: 'True'}]},
             {succeeded: 2, startTime: 2020-01-01T00:00:00Z, completionTime: 2020-01-02T00:00:00Z, conditions: [{type: Complete, status: 'True'}]}],
        {succeeded: 3, startTime: 2020-01-01T00:00:00Z, completionTime: 2020-01-03T00:00:00Z, conditions: [Complete, SuccessCriteriaMet]}

        batch/v1 Job
        {}, [{failed: 1, startTime: 2020-01-01T00:00:00Z, conditions: [{type: Failed, status: 'True'}]}, {active: 1}, null],
        {failed: 1, startTime: 2020-01-01T00:00:00Z, conditions: [Failed, FailureTarget]}

        batch/v1 Job
        {status: {succeeded: 2, failed: 1}}, [{active: 1, succeeded: 1}], {active: 1, succeeded: 2, failed: 1}

        batch/v1 Job
        {status: {conditions: [{type: Failed, status: 'True'}]}}, [{active: 1}], {conditions: [Failed]}

        batch/v1 CronJob
        {}, [{active: [1], lastScheduleTime: 2020-01-02T00:00:00Z}, {active: [2], lastScheduleTime: 2020-01-01T00:00:00Z}],
        {active: [1, 2], lastScheduleTime: 2020-01-02T00:00:00Z}

        v1 Pod
        {}, [{phase: Running}, null], {phase: Pending}

        v1 PersistentVolume
        {}, [{phase: Bound}, {phase: Available}], {phase: Available}

        v1 PersistentVolumeClaim
        {}, [{phase: Lost}, {phase: Pending}], {phase: Lost}

        policy/v1 PodDisruptionBudget
        {}, [{expectedPods: 1}, {expectedPods: 2, disruptedPods: {p: t}}],
        {expectedPods: 3, currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, disruptedPods: {m1/p: t}}

        example.com/v1 Kiln
        {status: {a: 1}}, [{a: 2}], {a: 1}";
    for (of, [template, statuses, wanted]) in rows(table) {
        let item = |(index, status)| json!({"clusterName": format!("m{index}"), "status": status});
        let items = statuses.as_array().unwrap().iter().enumerate().map(item).collect();
        let items: Vec<StatusItem> = serde_json::from_value(items).unwrap();
        let (interpreter, template) = (Interpreter::default(), object(of, template));
        let mut found = interpreter.aggregate_status(&template, Some(&items)).await.unwrap();
        let conditions = found["status"].get_mut("conditions").and_then(Value::as_array_mut);
        conditions
            .into_iter()
            .flatten()
            .for_each(|condition| *condition = condition["type"].take());
        assert_eq!(found["status"], wanted, "{of}");
    }
}

#[tokio::test]
async fn a_stateful_set_is_observed_once_its_members_are_healthy() {
    let set = object("apps/v1 StatefulSet", json!({"metadata": {"generation": 3}}));
    for (health, of, wanted) in
        [("Healthy", 3, json!(3)), ("Unhealthy", 3, json!(null)), ("Healthy", 2, json!(null))]
    {
        let status = json!({"generation": 7, "resourceTemplateGeneration": of});
        let items: Vec<_> =
            serde_json::from_value(json!([{"status": status, "health": health}])).unwrap();
        let summed = Interpreter::default().aggregate_status(&set, Some(&items)).await.unwrap();
        assert_eq!(summed["status"]["observedGeneration"], wanted, "{health} at {of}");
    }
}
