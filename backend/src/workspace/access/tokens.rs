//! Making, finding and revoking tokens.

use jiff::Timestamp;
use subtle::ConstantTimeEq;
use wirebay_library::{is_id, nearest};
use wirebay_runner::random_text;

use super::{Access, Authenticated, decode, encode};
use crate::{
    Error, ErrorCode,
    model::{Caller, CreatedToken, EVERY_PROJECT, OWNER, SCHEDULE, TOKEN_PREFIX, Token, TokenRequest},
};

/// Letters and digits, which hold 238 bits: too many to guess, so a fast hash protects them.
const TOKEN_LENGTH: usize = 40;

/// History and the audit log use these for what no named token did.
const RESERVED: [&str; 2] = [OWNER, SCHEDULE];

/// A digest of a token, which proves that someone has it. A cookie holds the digest, and the database only a hash of
/// that, so neither reveals the token, and no cookie can be made from the database.
pub(crate) struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub(crate) fn of_token(token: &str) -> TokenDigest {
        TokenDigest(blake3::derive_key("wirebay sign-in cookie", token.as_bytes()))
    }

    pub(super) fn from_hex(value: &str) -> Option<TokenDigest> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(value, &mut bytes).ok().map(|()| TokenDigest(bytes))
    }

    pub(super) fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Compares in constant time.
    pub(crate) fn matches(&self, other: &TokenDigest) -> bool {
        self.0.ct_eq(&other.0).into()
    }

    fn hash(&self) -> String {
        hex::encode(blake3::derive_key("wirebay stored token", &self.0))
    }
}

impl Access {
    pub(crate) async fn create_token(&self, request: TokenRequest, by: &Caller) -> Result<CreatedToken, Error> {
        let invalid = |message| Error::new(ErrorCode::Invalid, message);
        check(&request).map_err(invalid)?;
        let TokenRequest { name, roles, runner, projects } = request;
        let token =
            Token { name, roles, runner, projects, created_at: Timestamp::now(), created_by: by.name().to_owned() };
        if token.runner.is_some() {
            let tokens = self.tokens().await?;
            if let Some(other) = tokens.iter().find(|it| it.runner == token.runner && it.projects != token.projects) {
                return Err(invalid(format!(
                    "the token `{}` ({}) is for other projects, and all tokens of one runner must be for the same; \
                     revoke it, or give this runner another name",
                    other.name,
                    other.grants()
                )));
            }
        }
        let secret = format!("{TOKEN_PREFIX}{}", random_text(TOKEN_LENGTH));
        match self.store.add_token(&token.name, &TokenDigest::of_token(&secret).hash(), &encode(&token)).await? {
            true => Ok(CreatedToken { token, secret }),
            false => {
                Err(invalid(format!("there is already a token `{}`; revoke it, or take another name", token.name)))
            }
        }
    }

    /// By name.
    pub(crate) async fn tokens(&self) -> Result<Vec<Token>, Error> {
        self.store.all_tokens().await
    }

    /// `None` if no token fits. A database that cannot tell is an error.
    pub(crate) async fn identify(&self, digest: &TokenDigest) -> Result<Option<Authenticated>, Error> {
        let hash = digest.hash();
        let Some(body) = self.store.token(&hash).await? else { return Ok(None) };
        Ok(Some(Authenticated::by_token(decode("a token", &body)?, hash, self.clone())))
    }

    pub(crate) async fn revoke_token(&self, name: &str) -> Result<(), Error> {
        if is_id(name) && self.store.remove_token(name).await? {
            return Ok(());
        }
        let message = if name == OWNER {
            "`owner` is the server's own token; to replace it, change WIREBAY_TOKEN or delete .wirebay/token".to_owned()
        } else if name.starts_with(TOKEN_PREFIX) {
            "a token is revoked by its name, not by its secret; `wirebay token list` shows the names".to_owned()
        } else {
            let hint = nearest(name, self.tokens().await?.iter().map(|token| token.name.as_str()));
            format!("there is no token `{name}`{hint}")
        };
        Err(Error::new(ErrorCode::NotFound, message))
    }
}

fn check(TokenRequest { name, roles, runner, projects }: &TokenRequest) -> Result<(), String> {
    const SPELLING: &str = "use 1 to 64 letters, digits, `_` and `-`";
    if name.starts_with(TOKEN_PREFIX) {
        return Err(format!("a token's name cannot start with `{TOKEN_PREFIX}`, as its secret does"));
    }
    if !is_id(name) {
        return Err(format!("{name:?} is not a valid name for a token; {SPELLING}"));
    }
    if RESERVED.iter().any(|reserved| name.eq_ignore_ascii_case(reserved)) {
        return Err(format!("the name `{name}` is reserved; take another"));
    }
    if let Some(project) = roles.keys().find(|project| *project != EVERY_PROJECT && !is_id(project)) {
        return Err(format!("{project:?} in the roles is neither a project's name nor `*`"));
    }
    if let Some(project) = projects.iter().find(|project| !is_id(project)) {
        return Err(format!("{project:?} is not a project's name; for a runner that serves all, name no project"));
    }
    match runner {
        None if !projects.is_empty() => Err("only a runner's token has projects; a role names its own".to_owned()),
        None if roles.is_empty() => Err("a token needs at least one role, or a runner".to_owned()),
        Some(_) if !roles.is_empty() => Err("a runner's token has no roles; give one or the other".to_owned()),
        Some(runner) if !is_id(runner) => Err(format!("{runner:?} is not a valid name for a runner; {SPELLING}")),
        _ => Ok(()),
    }
}
