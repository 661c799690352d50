//! Writing one unit's line into the notes of another unit's object.

use super::{Run, Stop, masking::conceal_map};
use crate::{Annotation, Entry, Slot, Spec};

impl Run<'_> {
    /// There is no record to hold a failure, so the report's notes do.
    pub(super) async fn annotate(&self, annotation: &Annotation) -> Result<Option<Entry>, Stop> {
        conceal_map(&self.log, &annotation.settings);
        let author = Spec { mark: annotation.mark.clone(), ..Spec::default() };
        let resource = self.resource(Slot::current("note"), &annotation.resource_type, &author.binding)?;
        if let Err(error) = resource.provider.annotate(&resource.context(&author), annotation).await {
            self.state.lock().report.notes.push(self.log.mask(&error.to_string()));
        }
        Ok(None)
    }
}
