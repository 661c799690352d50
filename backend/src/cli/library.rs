//! The `library` commands.

use clap::Subcommand;

use super::{Exit, Session, client::Route, output::line};
use crate::{
    Error,
    model::{FetchedLibrary, LibraryPin},
};

#[derive(Subcommand)]
pub(super) enum LibraryCommand {
    /// Show the commit that the library is pinned to
    Show,
    /// Fetch the ref again, and move the pin to it
    Fetch,
}

impl Session<'_> {
    pub(super) async fn library(&self, command: LibraryCommand) -> Result<Exit, Error> {
        match command {
            LibraryCommand::Show => {
                let pin: LibraryPin = self.client.get(Route::new(["library", "pin"])).await?;
                self.out.result(&pin, || format!("The library is pinned to {}.", described(&pin)));
            }
            LibraryCommand::Fetch => {
                let fetched: FetchedLibrary = self.client.post(Route::new(["library", "fetch"]), &()).await?;
                let pin = described(&fetched.pin);
                self.out.result(&fetched, || match &fetched.from {
                    Some(from) if *from == fetched.pin.commit => format!("The library stays at {pin}."),
                    Some(from) => format!("Moved the library from {:.12} to {pin}.", line(from)),
                    None => format!("Pinned the library to {pin}."),
                });
                self.warn_of_errors(None).await;
            }
        }
        Ok(Exit::Done)
    }
}

fn described(LibraryPin { url, reference, commit }: &LibraryPin) -> String {
    line(&format!("{commit:.12} ({reference} of {url})")).into_owned()
}
