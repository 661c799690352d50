use async_trait::async_trait;
use wirebay_library::{Map, Sources};

use super::{Kept, Session, Site, Tool};
use crate::{Environment, ProviderError};

pub(super) struct Tofu;

#[async_trait]
impl Tool for Tofu {
    fn home(&self, _: &Environment, _: &Sources, _: &Map) -> Result<Option<String>, String> {
        Ok(None)
    }

    async fn open<'a>(&self, _: &'a Site<'a>, _: Kept) -> Result<Box<dyn Session + 'a>, ProviderError> {
        Err(ProviderError::Failed("this version cannot run a `tofu` program".to_owned()))
    }
}
