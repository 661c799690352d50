//! Turning some of a blueprint's instances into a composite of the user's library, with nothing deployed lost.

mod draft;

use wirebay_library::{Problem, is_id, nearest};

use super::{ProjectOperator, Written};
use crate::{
    Error, ErrorCode,
    model::{Composed, Composition},
    util::yaml::to_yaml,
};

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::Invalid, message)
}

impl ProjectOperator {
    /// Writes the module, and puts one instance of it in the place of the others. Does both or neither.
    pub async fn compose(&self, request: Composition) -> Result<Composed, Error> {
        let snapshot = self.sync().await?;
        let (blueprint, library) = (snapshot.blueprint.clone()?, &snapshot.library);
        let Composition { instance_ids, component, id, .. } = &request;
        if !component.split('.').all(is_id) || component.len() > 128 {
            return Err(invalid(format!(
                "`{component}` cannot name a type; use letters, digits, _ and -, as in my.site"
            )));
        }
        if library.get(component).is_some() {
            return Err(invalid(format!("the library has a `{component}` already; choose another name")));
        }
        if !is_id(id) || self.live.lock().projection.instance(id).is_some() {
            return Err(invalid(format!("`{id}` is taken, or is no id; choose another of letters, digits, _ and -")));
        }
        if let Some(unknown) = instance_ids.iter().find(|id| !blueprint.instances.contains_key(id)) {
            let hint = nearest(unknown, blueprint.instances.keys().map(String::as_str));
            return Err(invalid(format!("{} has no instance `{unknown}`{hint}", self.name)));
        }
        let draft = draft::draft(&request, &blueprint, library, &snapshot.providers.shared.offers).map_err(invalid)?;
        let file = self.services.library.add_module(component, &to_yaml(&draft.module.into())).await?;
        let placed = async {
            let problems = self.services.library.load().await?.problems.clone();
            let is_ours =
                |problem: &Problem| problem.is_error() && problem.place.as_ref().is_some_and(|it| it.file == file);
            if let Some(problem) = problems.into_iter().find(is_ours) {
                return Err(invalid(format!("these instances do not make a sound component: {}", problem.message)));
            }
            let _turn = self.editing.lock().await;
            self.take_step(draft.step).await
        };
        match placed.await {
            Ok(Written { saved: edit, .. }) => {
                self.catch_up().await;
                Ok(Composed { file, edit, redo: draft.redo, undo: draft.undo })
            }
            Err(error) => self.services.library.remove_module(component).await.and(Err(error)),
        }
    }
}
