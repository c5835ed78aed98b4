use serde_json::{Value, json};

use super::{assert_fails, evaluate, kiln, merged, scripted};
use crate::{Operation, check_script};

#[tokio::test]
async fn tables_become_objects_and_lists() {
    for (body, wanted) in [
        (
            "return {1, 2.5, 2 ^ 40, 'é', true, {a = 6 / 2}}",
            json!([1, 2.5, 1_u64 << 40, "é", true, {"a": 3}]),
        ),
        ("return {a = {}, b = {c = {}}, d = {{}, 1}}", json!({"b": {}, "d": [1]})),
        ("local empty = {} return {a = empty, b = empty, c = 1}", json!({"c": 1})),
        ("return tostring(2 ^ 50) .. ' ' .. 4 / 2", json!("1125899906842624 2")),
    ] {
        assert_eq!(evaluate(body).await.unwrap(), wanted, "{body}");
    }
    for (body, cause) in [
        ("return {a = {[2] = 1}}", "the field it.a is a sparse list"),
        ("return {1, a = 1}", "mixes names and indexes"),
        ("return {[true] = 1}", "neither a name nor an index"),
        ("local t = {1} return {t, t}", "the field it.2 is a table that is used twice"),
        ("local t = {} t.t = t return t", "contains itself"),
        ("return {print}", "is a function"),
        ("return 0 / 0", "not a finite number"),
    ] {
        assert_fails(body, cause).await;
    }
}

#[tokio::test]
async fn retain_restores_empty_values_where_an_input_has_them() {
    let script = "function Retain(d, o) d.spec.live, d.spec.new = o.spec.live, {} return d end";
    let spec = json!({"volumes": [{"emptyDir": {}}], "args": [], "both": [], "gaps": [null, 1]});
    let observed = kiln(json!({"spec": {"live": {}, "both": {}}}));
    let desired = kiln(json!({"spec": spec}));
    let retained = scripted("retention", script).retain(&desired, &observed).await.unwrap();
    assert_eq!(retained["spec"], merged(&spec, &json!({"live": {}, "both": {}, "gaps": [1]})));
}

#[tokio::test]
async fn keys_come_in_the_order_in_which_they_were_set() {
    for (make, wanted) in [
        ("local t = {} for k in ('qwertyuiop'):gmatch('.') do t[k] = 1 end", "qwertyuiop"),
        ("local t = {z = {y = 1}, ['x'] = 1; a = 1 == 1, m = 1, 7, 8} t.b = 1", "12zxamb"),
        ("local t = {c = 1, b = 1, a = 1} t.c, t.b = nil t.c = 2 t[9] = 1 t[4] = 1", "49ca"),
        (
            "local function f(x) return x end local t = f{c = '}', b = [[{]], --[=[ } ]=] a = 1}",
            "cba",
        ),
        ("local function f(x) return x end local t = f\n{k = \"\\\"{\"} -- {'", "k"),
        ("local t = #{1} == 1 and{b = 1, a = 1}or{}\n(print)()", "ba"),
    ] {
        let body = format!(
            "{make}\nlocal s = '' for k in pairs(t) do s = s .. k t[k] = nil end return next(t) or s"
        );
        assert_eq!(evaluate(&body).await.unwrap(), wanted, "{make}");
    }
}

#[tokio::test]
async fn the_replaced_library_functions_do_their_work() {
    for (body, wanted) in [
        (
            "local t = {'b'} table.insert(t, 1, 'a') table.insert(t, 'c') return t",
            json!(["a", "b", "c"]),
        ),
        ("local t = {1, 2, 3} return {table.remove(t, 1), table.remove(t), t}", json!([1, 3, [2]])),
        ("local t = {2, 3, 1} table.sort(t) return {unpack(t, 2)}", json!([2, 3])),
        (
            "local t = {2, 3, 1} table.sort(t, function(a, b) return a > b end) return t",
            json!([3, 2, 1]),
        ),
        ("return {pcall(error, {code = 7})}", json!([false, {"code": 7}])),
        ("return {pcall(math.max, 1, 2)}", json!([true, 2])),
        ("return {xpcall(function() error('x', 0) end, string.upper)}", json!([false, "X"])),
        ("return type(select(2, pcall(string.find, 'a', '%')))", json!("string")),
        ("return os.date('!%Y-%m-%dT%H:%M:%SZ', 86400)", json!("1970-01-02T00:00:00Z")),
        ("return ('%s %s %03d'):format(nil, true, 7)", json!("nil true 007")),
        ("return os.time() > 1e9", json!(true)),
    ] {
        assert_eq!(evaluate(body).await.unwrap(), wanted, "{body}");
    }
}

#[tokio::test]
async fn the_kube_module_reads_quantities_and_pod_templates() {
    let pod =
        "{spec = {serviceAccountName = 'sa', containers = {{resources = {limits = {cpu = 2}}}}}}";
    let account = json!([{"apiVersion": "v1", "kind": "ServiceAccount", "namespace": "default", "name": "sa"}]);
    for (call, wanted) in [
        ("resourceAdd('1Gi', nil, '512Mi')".into(), json!("1536Mi")),
        ("resourceAdd()".into(), json!("0")),
        ("getResourceQuantity('250m')".into(), json!(0.25)),
        (format!("accuratePodRequirements({pod})"), json!({"resourceRequest": {"cpu": "2"}})),
        ("accuratePodRequirements({})".into(), Value::Null),
        (format!("getPodDependencies({pod}, nil)"), account),
        ("getPodDependencies({}, 'a') == nil".into(), json!(true)),
    ] {
        assert_eq!(evaluate(&format!("return require('kube').{call}")).await.unwrap(), wanted);
    }
    assert_fails("require('kube').resourceAdd('1GB')", "resourceAdd: \"1GB\" is not a quantity")
        .await;
    assert_fails("require('kube').accuratePodRequirements(nil)", "expected a pod template").await;
}

#[tokio::test]
async fn a_wrong_answer_is_an_error() {
    let object = kiln(json!({"metadata": {"name": "one"}}));
    for (rule, function, body, cause) in [
        ("healthInterpretation", "InterpretHealth", "", "expected true or false, got nothing"),
        (
            "healthInterpretation",
            "InterpretHealth",
            "return o.status.ok",
            "script:1: attempt to index field 'status'",
        ),
        ("healthInterpretation", "Healthy", "", "does not define the function InterpretHealth"),
        ("statusReflection", "ReflectStatus", "return {1}", "expected a status"),
        ("retention", "Retain", "return 1", "expected the object, got 1"),
        ("retention", "Retain", "o.metadata.name = 'two' return o", "metadata.name changed"),
        ("replicaResource", "GetReplicas", "return -1", "expected a number of replicas"),
        (
            "replicaResource",
            "GetReplicas",
            "return 1, {resourceRequest = {cpu = 'x'}}",
            "not a quantity",
        ),
        ("dependencyInterpretation", "GetDependencies", "", "expected a table"),
        (
            "dependencyInterpretation",
            "GetDependencies",
            "return {{name = 'a'}}",
            "needs apiVersion",
        ),
    ] {
        let interpreter = scripted(rule, &format!("function {function}(o) {body} end"));
        let errors = [
            interpreter.health(&object).await.err(),
            interpreter.reflect_status(&object).await.err(),
            interpreter.retain(&object, &object).await.err(),
            interpreter.replicas(&object).await.err(),
            interpreter.dependencies(&object).await.err(),
        ];
        let errors: Vec<_> = errors.iter().flatten().map(ToString::to_string).collect();
        assert!(errors.len() == 1 && errors[0].contains(cause), "{body}: {errors:?}");
    }
    let error = check_script(Operation::Retain, "x = {\n}\n{}").unwrap_err();
    assert_eq!(error.to_string(), "script:3: unexpected symbol near '{'");
}

#[tokio::test]
async fn errors_hold_no_addresses() {
    for (body, end) in [
        ("error({code = 1})", "table: (address)"),
        ("error(tostring({}) .. ', ' .. tostring(type))", "table: (address), function: (address)"),
        ("error('mask: 0xff')", "mask: 0xff"),
    ] {
        let error = super::evaluate(body).await.unwrap_err().to_string();
        assert!(error.ends_with(end), "{error}");
    }
}
