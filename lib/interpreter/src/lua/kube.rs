//! The module that scripts get from `require("kube")`.

use bothy_api::quantity::Quantity;
use mlua::{Error, LuaString, Result, Table, Value, Variadic};
use serde_json::{Value as Json, json};

use super::{
    convert::{Empties, to_json, to_lua},
    sandbox::Sandbox,
};
use crate::builtin::{dependencies, replicas};

pub fn module(sandbox: &Sandbox) -> Result<Table> {
    let module = sandbox.lua.create_table()?;
    sandbox.offer(&module, "resourceAdd", |_, _, amounts: Variadic<Value>| {
        Ok(amounts.iter().map(quantity).sum::<Result<Quantity>>()?.to_string())
    })?;
    sandbox.offer(&module, "getResourceQuantity", |_, _, amount: Value| {
        match quantity(&amount)? {
            amount if amount < Quantity::default() => {
                Err(Error::runtime(format!("{amount} is negative")))
            }
            amount => Ok(amount.to_f64()),
        }
    })?;
    sandbox.offer(&module, "accuratePodRequirements", |lua, _, template: Value| {
        let requirements = replicas::requirements(&pod(&template)?["spec"]);
        to_lua(lua, &json!(requirements.map_err(Error::runtime)?))
    })?;
    type Arguments = (Value, Option<LuaString>);
    sandbox.offer(&module, "getPodDependencies", |lua, _, (template, namespace): Arguments| {
        let namespace = namespace.map_or("default".into(), |name| name.to_string_lossy());
        // It is copied into every dependency, outside Lua's memory limit.
        if namespace.len() > 253 {
            return Err(Error::runtime("the namespace is too long"));
        }
        let found = dependencies::of_pod(&pod(&template)?["spec"], &namespace);
        // Scripts test for nil, which is what Karmada gives for none.
        if found.is_empty() { Ok(Value::Nil) } else { to_lua(lua, &json!(found)) }
    })?;
    Ok(module)
}

fn pod(template: &Value) -> Result<Json> {
    match template {
        Value::Table(_) => to_json(template, &Empties::default()),
        other => Err(Error::runtime(format!("expected a pod template, got {}", other.type_name()))),
    }
}

fn quantity(value: &Value) -> Result<Quantity> {
    let text = match value {
        Value::Nil => return Ok(Quantity::default()),
        Value::String(text) if text.as_bytes().len() <= 256 => text.to_string_lossy(),
        Value::Integer(number) => number.to_string(),
        Value::Number(number) => number.to_string(),
        other => {
            return Err(Error::runtime(format!("this {} is not a quantity", other.type_name())));
        }
    };
    text.parse().map_err(Error::runtime)
}
