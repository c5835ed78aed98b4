//! Runs scripts, each call in a fresh sandbox and off the runtime's threads.

mod convert;
mod kube;
pub mod limits;
pub mod order;
pub mod pattern;
mod sandbox;
mod strings;

use std::sync::Arc;

use bothy_api::interpreter::Operation;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

use self::{convert::Empties, sandbox::Sandbox};
use crate::{
    Error, Result,
    operations::{Answer, Question},
    sources::digest,
};

/// Bounds the memory of all scripts together.
static RUNNING: Semaphore = Semaphore::const_new(2);

/// Where the lines that scripts print go.
#[derive(Clone, Copy, Debug)]
pub struct Print(pub fn(&str));

impl Default for Print {
    fn default() -> Self {
        Self(|line| tracing::debug!(line, "a script printed"))
    }
}

#[derive(Debug)]
pub struct Script {
    /// The name of its customization.
    pub owner: String,
    pub digest: u64,
    source: Arc<str>,
    /// Shared by the scripts of one customization, so that a slow one leaves room for others.
    turn: Arc<Mutex<()>>,
}

impl Script {
    pub fn new(owner: &str, source: &str, turn: Arc<Mutex<()>>) -> Self {
        Self { owner: owner.into(), digest: digest(source.bytes()), source: source.into(), turn }
    }

    pub async fn ask(&self, question: Question<'_>, print: Print) -> Result<Answer> {
        let turn = Arc::clone(&self.turn).lock_owned().await;
        let slot = RUNNING.acquire().await.map_err(Error::new)?;
        let (source, operation) = (Arc::clone(&self.source), question.operation);
        let (object, argument) = (question.object.clone(), question.argument.clone());
        let call = move || {
            // Held here, since a script runs on after its caller has gone.
            let _held = (turn, slot);
            run(&source, Question { operation, object: &object, argument: &argument }, print)
        };
        tokio::task::spawn_blocking(call).await.map_err(Error::new)?
    }
}

/// Checks that a script compiles and defines the function for `operation`. Blocks while it runs.
pub fn check_script(operation: Operation, source: &str) -> Result<()> {
    Sandbox::with(Print::default(), |sandbox| sandbox.define(source, function(operation)).map(drop))
}

fn run(source: &str, question: Question, print: Print) -> Result<Answer> {
    let Question { operation, object, argument } = question;
    let inputs: &[&Value] = match operation {
        Operation::Retain | Operation::ReviseReplica => &[object, argument],
        _ => &[],
    };
    let empties = Empties::of(inputs);
    Sandbox::with(print, |sandbox| {
        let function = sandbox.define(source, function(operation))?;
        let [object, argument] = [object, argument].map(|json| convert::to_lua(&sandbox.lua, json));
        let (first, second): (mlua::Value, mlua::Value) = function.call((object?, argument?))?;
        if operation == Operation::InterpretDependency && first.is_nil() {
            return Err(mlua::Error::runtime("expected a table of dependencies, got nothing"));
        }
        let second = if operation == Operation::InterpretReplica { second } else { mlua::Nil };
        Ok((convert::to_json(&first, &empties)?, convert::to_json(&second, &empties)?))
    })
}

fn function(operation: Operation) -> &'static str {
    match operation {
        Operation::Retain => "Retain",
        Operation::InterpretReplica => "GetReplicas",
        Operation::InterpretComponent => "GetComponents",
        Operation::ReviseReplica => "ReviseReplica",
        Operation::InterpretStatus => "ReflectStatus",
        Operation::AggregateStatus => "AggregateStatus",
        Operation::InterpretHealth => "InterpretHealth",
        Operation::InterpretDependency => "GetDependencies",
    }
}
