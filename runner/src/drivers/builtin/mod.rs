//! The resource types that need no other program and no remote system.

mod ask;
pub(crate) mod command;
pub(crate) mod fs;
mod http;
mod keys;
mod random;
mod recorded;
mod tls;

use self::recorded::{Recorded, RecordedType};
pub use self::{ask::is_same_answer, tls::renewal::is_renewal};
use crate::{Providers, contract::registry::ScriptPlace};

pub(super) fn add(providers: Providers) -> Providers {
    providers
        .with(command::Command::TYPE, command::Command)
        .with_shell(ScriptPlace::Runner, command::Command::TYPE.name)
        .with(fs::Directory::TYPE, fs::Directory)
        .with(fs::File::TYPE, fs::File)
        .with(http::HttpCheck::TYPE, http::HttpCheck)
        .with_probe("http", http::HttpProbe::default())
        .recorded(ask::Question)
        .recorded(keys::SshKey)
        .recorded(keys::WireGuardKey)
        .recorded(random::Id)
        .recorded(random::Password)
        .recorded(tls::Authority)
        .recorded(tls::Certificate)
        .recorded(tls::Key)
}

impl Providers {
    fn recorded<R: RecordedType + 'static>(self, recorded_type: R) -> Providers {
        self.with(R::TYPE, Recorded(recorded_type))
    }
}
