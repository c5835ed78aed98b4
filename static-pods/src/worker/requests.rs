//! What a worker does when it is asked.

use std::sync::Arc;

use super::{Worker, blocking};
use crate::{
    Error, Phase, Reason, Release,
    disk::RealDisk,
    journal::Target,
    machine::Machine,
    preflight::{self, Obstacle},
};

pub enum Request {
    Manage(String, bool),
    LetGo,
    Offer(Release),
    Withdraw,
    Pull(String),
    Confirm(String),
    RollBack,
    Retry,
}

impl Worker {
    pub(super) async fn answer(&mut self, request: Request) -> Result<(), Error> {
        match request {
            Request::Manage(manifest, guard) => self.manage(manifest, guard).await,
            Request::LetGo => self.let_go().await,
            Request::Offer(release) => self.step(|it| it.offer(release)).await?,
            Request::Withdraw => self.step(Machine::withdraw).await?,
            Request::Pull(hash) if self.has_in_place(&hash) => Ok(()),
            Request::Pull(hash) => self.step(move |it| it.pull(&hash, false)).await?,
            Request::Confirm(hash) if self.has_in_place(&hash) => Ok(()),
            Request::Confirm(hash) => self.confirm(hash).await,
            Request::RollBack => self.roll_back().await,
            Request::Retry => self.step(Machine::retry).await?,
        }
    }

    fn has_in_place(&self, hash: &str) -> bool {
        self.machine.as_ref().is_some_and(|machine| machine.journal().wanted().hash == hash)
    }

    async fn manage(&mut self, manifest: String, guard: bool) -> Result<(), Error> {
        match self.machine.as_ref().map(Machine::journal) {
            Some(journal) if journal.manifest == manifest && journal.guard == guard => {
                return Ok(());
            }
            Some(journal) if journal.manifest == manifest => {
                return self.step(move |it| it.set_guard(guard)).await?;
            }
            // The old file's journal stays until the new one's has replaced it.
            Some(_) => self.machine()?.at_rest()?,
            None => {}
        }
        if preflight::is_self(&self.settings, &self.set).await {
            return Err(Error::Refused(format!(
                "cannot manage {}: {}",
                self.set,
                preflight::IS_SELF
            )));
        }
        let (settings, set) = (self.settings.clone(), self.set.clone());
        let manage = move || Machine::manage(Arc::new(RealDisk), settings, set, manifest, guard);
        self.machine = Some(blocking(manage).await??);
        self.tend().await;
        Ok(())
    }

    async fn let_go(&mut self) -> Result<(), Error> {
        self.step(Machine::let_go).await??;
        self.machine = None;
        Ok(())
    }

    async fn confirm(&mut self, hash: String) -> Result<(), Error> {
        let target = self.machine()?.target(&hash)?.clone();
        if target.phase != Phase::Staged {
            return self.step(move |it| it.pull(&hash, true)).await?;
        }
        let clearance = self.clearance(&target).await?;
        self.swap_if(clearance, target).await
    }

    pub(super) async fn swap_if(
        &mut self,
        clearance: Result<(), Obstacle>,
        target: Target,
    ) -> Result<(), Error> {
        match clearance {
            Ok(()) => self.step(|it| it.swap(target)).await?,
            Err(Obstacle::Runtime(why) | Obstacle::Lasting(why)) => Err(Error::Refused(why)),
            Err(Obstacle::Image(why)) => {
                self.step(|it| it.has_images(false)).await?;
                Err(Error::Refused(why))
            }
        }
    }

    async fn roll_back(&mut self) -> Result<(), Error> {
        let machine = self.machine()?;
        match &machine.journal().target {
            Some(target) if target.phase == Phase::RollingBack || target.taking_back => {
                return Ok(());
            }
            Some(target) if target.phase == Phase::Verifying => {
                return self
                    .step(|it| it.fail(Reason::RolledBack, "an operator rolled it back"))
                    .await;
            }
            _ => {}
        }
        let target = machine.way_back()?;
        match self.clearance(&target).await? {
            Ok(()) => self.step(|it| it.swap(target)).await?,
            Err(Obstacle::Image(_)) if (self.settings.online)() => {
                self.step(|it| it.aim_at(target)).await?
            }
            Err(Obstacle::Image(why) | Obstacle::Runtime(why) | Obstacle::Lasting(why)) => {
                Err(Error::Refused(why))
            }
        }
    }

    async fn clearance(&mut self, target: &Target) -> Result<Result<(), Obstacle>, Error> {
        let file = self.machine()?.file();
        Ok(preflight::clear(&self.settings, &self.set, file, &target.version.text).await)
    }
}
