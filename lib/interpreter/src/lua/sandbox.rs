//! A Lua state that reaches nothing outside itself, and stops at its limits.

use std::{cell::Cell, fmt::Display, rc::Rc, sync::Mutex};

use mlua::{
    FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, LuaOptions, LuaString, StdLib, Table,
    Value, VmState, chunk::ChunkMode,
};

use super::{
    Print, kube,
    limits::{self, Limits},
    order, strings,
};
use crate::{Error, Result, one_line};

/// Few, since one instruction can copy or compare megabytes.
const INSTRUCTIONS_PER_CHECK: u32 = 32;
const PRINTED_LINES: usize = 100;
/// The leading sign makes Lua show the rest as it is: `script:3: attempt to ...`.
const SCRIPT: &str = "=script";

/// Lua's `os.date` uses C's one static `struct tm`.
static CALENDAR: Mutex<()> = Mutex::new(());

pub struct Sandbox {
    pub lua: Lua,
    pub limits: Rc<Limits>,
}

impl Sandbox {
    pub fn with<T>(print: Print, work: impl FnOnce(&Self) -> mlua::Result<T>) -> Result<T> {
        let libraries = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS;
        let lua = Lua::new_with(libraries, LuaOptions::new()).map_err(Error::new)?;
        let sandbox = Self { lua, limits: Limits::start().into() };
        let outcome = sandbox.confine(print).and_then(|()| work(&sandbox));
        let outcome = outcome.map_err(|error| message(&error));
        if let Err(message) = &outcome {
            sandbox.limits.notice(message.as_bytes());
        }
        match sandbox.limits.passed() {
            Some(limit) => Err(Error::new(limit)),
            None => outcome.map_err(|message| Error::new(without_addresses(&message))),
        }
    }

    /// Runs a script, and returns the function `name` that it defines.
    pub fn define(&self, source: &str, name: &str) -> mlua::Result<Function> {
        if source.len() > limits::SOURCE {
            return Err(mlua::Error::runtime("it is longer than the limit of 128 KiB"));
        }
        let compile = |source: &str| {
            self.lua.load(source).set_name(SCRIPT).set_mode(ChunkMode::Text).into_function()
        };
        // A syntax error should quote what the author wrote.
        let script = compile(&order::instrument(source));
        script.map_err(|error| compile(source).err().unwrap_or(error))?.call::<()>(())?;
        match self.lua.globals().raw_get(name)? {
            Value::Function(function) => Ok(function),
            _ => Err(mlua::Error::runtime(format!("it does not define the function {name}"))),
        }
    }

    /// Adds a function to `table`. Its errors name the line of the script that called it.
    pub fn offer<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        table: &Table,
        name: &'static str,
        function: impl Fn(&Lua, &Limits, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        let limits = Rc::clone(&self.limits);
        let guarded = move |lua: &Lua, arguments| {
            limits.check()?;
            let arguments = A::from_lua_args(arguments, 1, None, lua);
            arguments.and_then(|arguments| function(lua, &limits, arguments)).map_err(|error| {
                let message = message(&error);
                limits.notice(message.as_bytes());
                located(lua, format_args!("{name}: {message}"))
            })
        };
        table.raw_set(name, self.lua.create_function(guarded)?)
    }

    fn confine(&self, Print(print): Print) -> mlua::Result<()> {
        let lua = &self.lua;
        let host = lua.create_table()?;
        host.raw_set("kube", kube::module(self)?)?;
        strings::offer(self, &host)?;
        self.offer(&host, "caught", |lua, limits, error: Value| {
            let error = match error {
                Value::Error(error) => Value::String(lua.create_string(message(&error))?),
                other => other,
            };
            if let Value::String(message) = &error {
                limits.notice(&message.as_bytes());
            }
            limits.check().map(|()| error)
        })?;
        self.offer(&host, "numeral", |_, _, number: f64| Ok(number.to_string()))?;
        let printed = Cell::new(0);
        self.offer(&host, "print", move |_, _, line: LuaString| {
            if printed.replace(printed.get() + 1) < PRINTED_LINES {
                print(&one_line(&line.to_string_lossy()));
            }
            Ok(())
        })?;
        let date: Function = lua.globals().raw_get::<Table>("os")?.raw_get("date")?;
        self.offer(&host, "date", move |_, _, (format, time): (Option<LuaString>, Value)| {
            if format.as_ref().is_some_and(|format| format.as_bytes().len() > 256) {
                return Err(mlua::Error::runtime("the format is longer than 256 bytes"));
            }
            let _alone = bothy_daemon::lock(&CALENDAR);
            date.call::<Value>((format, time))
        })?;
        lua.load(include_str!("order.lua")).set_name("=library").exec()?;
        lua.load(include_str!("prelude.lua")).set_name("=library").call::<()>(host)?;

        lua.set_memory_limit(limits::MEMORY)?;
        let limits = Rc::clone(&self.limits);
        let often = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK);
        lua.set_global_hook(often, move |_, _| limits.check().map(|()| VmState::Continue))
    }
}

fn located(lua: &Lua, message: impl Display) -> mlua::Error {
    let line = (1..4).find_map(|level| {
        lua.inspect_stack(level, |frame| {
            frame.current_line().filter(|_| frame.source().source.as_deref() == Some(SCRIPT))
        })?
    });
    let line = line.map(|line| format!("script:{line}: ")).unwrap_or_default();
    mlua::Error::runtime(one_line(&format!("{line}{message}")))
}

/// Lua shows a table or function by its address, which would make each failure look new.
fn without_addresses(message: &str) -> String {
    let mut parts = message.split(": 0x");
    let mut masked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let kinds = ["table", "function", "userdata", "thread"];
        if kinds.iter().any(|kind| masked.ends_with(kind)) {
            masked += ": (address)";
            masked += part.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        } else {
            masked += ": 0x";
            masked += part;
        }
    }
    masked
}

/// What went wrong, without mlua's wrapping and traceback.
fn message(error: &mlua::Error) -> String {
    use mlua::Error::{CallbackError, MemoryError, RuntimeError, SyntaxError};
    match error {
        CallbackError { cause, .. } => message(cause),
        RuntimeError(text) | MemoryError(text) | SyntaxError { message: text, .. } => {
            one_line(text.split_once("\nstack traceback:").map_or(text, |(before, _)| before))
        }
        other => one_line(&other.to_string()),
    }
}
