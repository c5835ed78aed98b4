//! What a policy may cost. A few lines of it can be applied many times, or hold an alias bomb.

use super::Outcome;

/// An agent refuses a manifest that is deeper.
pub const MAX_DEPTH: usize = 100;
/// Of a string that a fieldOverrider reads or writes.
pub const MAX_TEXT_BYTES: usize = 2 << 20;
/// What one value counts for, besides its text.
pub const VALUE_BYTES: usize = 64;
const MAX_WORK_BYTES: usize = 32 << 20;

pub fn check_depth(depth: usize) -> Outcome {
    if depth > MAX_DEPTH {
        return Err(format!("it would be nested more than {MAX_DEPTH} levels deep"));
    }
    Ok(())
}

pub fn check_length(text: &str) -> Outcome {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("the text would be longer than {} MiB", MAX_TEXT_BYTES >> 20));
    }
    Ok(())
}

/// The data that the overrides of one Work have gone through.
#[derive(Default)]
pub struct Budget {
    spent: usize,
}

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Outcome {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_WORK_BYTES {
            let most = MAX_WORK_BYTES >> 20;
            return Err(format!("the overrides of this Work go through more than {most} MiB"));
        }
        Ok(())
    }
}
