use async_trait::async_trait;
use wirebay_library::{Map, Sources};

use super::{Kept, Session, Site, Tool};
use crate::{Environment, ProviderError};

pub(super) struct Pulumi;

#[async_trait]
impl Tool for Pulumi {
    fn home(&self, _: &Environment, _: &Sources, _: &Map) -> Result<Option<String>, String> {
        Ok(None)
    }

    async fn open<'a>(&self, _: &'a Site<'a>, _: Kept) -> Result<Box<dyn Session + 'a>, ProviderError> {
        Err(ProviderError::Failed("this version cannot run a `pulumi` program".to_owned()))
    }
}
