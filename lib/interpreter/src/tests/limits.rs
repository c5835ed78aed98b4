use std::sync::Arc;

use serde_json::json;

use super::{assert_fails, customization, evaluate, kiln, scripted};
use crate::{Interpreter, Operation, Sources, check_script};

/// Makes `s` a megabyte of one letter.
const LONG: &str = "local s = 'a' for i = 1, 20 do s = s .. s end ";

#[tokio::test]
async fn loops_stop_whatever_they_catch() {
    for body in [
        "while true do pcall(function() while true do end end) end",
        "local function spin() while true do end end xpcall(spin, spin) return 1",
        "local function again() return again() end again()",
    ] {
        assert_fails(body, "time limit of 1 s").await;
    }
}

#[tokio::test]
async fn loops_inside_the_libraries_stop() {
    for body in [
        "s:find('.-.-.-.-b')",
        "for _ in s:gmatch('%bab') do end",
        "local t = {} for i = 1, 20000 do t[i] = s end table.sort(t)",
        "table.insert({}, -2 ^ 31 + 1, 1)",
    ] {
        assert_fails(&format!("{LONG}{body}"), "time limit of 1 s").await;
    }
}

#[tokio::test]
async fn allocation_stops_whatever_it_catches() {
    for body in [
        "while true do s = s .. s end",
        "pcall(function() while true do s = s .. s end end) return 1",
        "local t = {} for i = 1, 99 do t[i] = s end xpcall(function() table.concat(t) end, print)",
        "local t = {} for i = 1, 99 do t[i] = select(2, pcall(s.sub, s, i)) end",
        "local t = {} for i = 1, 99 do t[i] = s end return t",
    ] {
        assert_fails(&format!("{LONG}{body}"), "memory limit").await;
    }
}

#[tokio::test]
async fn depth_and_width_never_crash_the_process() {
    for (body, cause) in [
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() table.sort({1, 2}, f) end f()", "stack overflow"),
        ("local t = {} for i = 1, 200 do t = {t} end return t", "nested more than 100 deep"),
        ("unpack({}, 0, 2 ^ 31 - 1)", "too many results"),
        ("s:find(s:sub(1, 5000))", "longer than 4096"),
        ("local p = 'a?' for i = 1, 9 do p = p .. p end s:find(p)", "200 repetitions"),
        ("os.date(s)", "longer than 256"),
        ("error(s)", "aaa..."),
        (
            "local t = {} for i = 1, 7995 do t[i] = 'x' end require('kube').resourceAdd(unpack(t))",
            "too many arguments",
        ),
    ] {
        assert_fails(&format!("{LONG}{body}"), cause).await;
    }
    let refusal = |source: &str| check_script(Operation::Retain, source).unwrap_err().to_string();
    assert!(refusal(&" ".repeat(200_000)).contains("128 KiB"));
    assert!(refusal(&format!("x = {}", "{".repeat(999))).contains("too many syntax levels"));
    assert!(refusal("\x1bLuaQ").contains("binary"));
}

#[tokio::test]
async fn nothing_outside_the_sandbox_can_be_reached() {
    let names = "os.execute os.exit os.getenv os.remove os.rename os.tmpname os.setlocale io \
        package coroutine dofile load loadfile loadstring getfenv setfenv getmetatable \
        setmetatable rawset newproxy collectgarbage module string.dump string.gsub string.rep";
    for name in names.split(' ') {
        assert_fails(&format!("{name}()"), &format!("script:1: {name} is not available")).await;
    }
    assert_fails("require('io')", "module io is not available").await;
    assert_fails("require('os').exit()", "os.exit is not available").await;
    assert_fails("debug.sethook()", "global 'debug'").await;
    // A new library function must be judged before scripts get it.
    let globals = "local t = {} for k in pairs(_G) do t[#t + 1] = k end table.sort(t) \
        return table.concat(t, ' ')";
    let known = "ReflectStatus _G _VERSION __ordered assert collectgarbage dofile error gcinfo \
        getfenv getmetatable ipairs load loadfile loadstring math module newproxy next os pairs \
        pcall print rawequal rawget rawset require select setfenv setmetatable string table \
        tonumber tostring type unpack xpcall";
    assert_eq!(evaluate(globals).await.unwrap(), known);
}

#[tokio::test]
async fn a_call_leaves_nothing_for_the_next() {
    let script = "function InterpretHealth() local first = not seen and string.len ~= nil \
        seen, string.len = true, nil return first end";
    let interpreter = scripted("healthInterpretation", script);
    for _ in 0..2 {
        assert!(interpreter.health(&kiln(json!({}))).await.unwrap());
    }
}

#[tokio::test]
async fn a_looping_script_fails_its_own_object_and_holds_up_no_other() {
    let script = "function InterpretHealth(o) while o.spin do end return true end";
    let customizations = vec![customization("kiln", "healthInterpretation", script)];
    let interpreter = Arc::new(Interpreter::new(&Sources { customizations, ..Default::default() }));
    let spinning = [(); 2].map(|()| {
        let interpreter = Arc::clone(&interpreter);
        tokio::spawn(async move { interpreter.health(&kiln(json!({"spin": true}))).await })
    });
    // This runtime has one thread, which must come back here while the first of them runs.
    tokio::task::yield_now().await;
    assert_eq!(evaluate("return 1").await.unwrap(), 1);
    assert!(!spinning[1].is_finished());
    for task in spinning {
        assert!(task.await.unwrap().unwrap_err().to_string().contains("time limit"));
    }
    assert!(interpreter.health(&kiln(json!({}))).await.unwrap());
}
