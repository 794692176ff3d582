//! Decides whether a definition may follow a schema's versions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_model::{
    Compatibility, Error, Incompatibility, Result, Schema, SchemaFormat, SchemaVersion,
};
use lakebinder_registry::{CompatibilityError, Parsed, fingerprint};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::Catalog;
use crate::transaction::Scope;

/// In bytes of text. Parsed, a definition takes many times that.
const CACHE_CAPACITY: u64 = 8 << 20;
const MAX_INCOMPATIBILITIES: usize = 10;

type Fingerprint = Box<[u8]>;

#[derive(Clone)]
struct ByTextSize;

impl Weighter<Fingerprint, (Arc<Parsed>, usize)> for ByTextSize {
    fn weight(&self, _: &Fingerprint, (_, bytes): &(Arc<Parsed>, usize)) -> u64 {
        *bytes as u64 + 1024
    }
}

/// Only saves parsing the same text again.
pub(crate) struct ParsedCache(Cache<Fingerprint, (Arc<Parsed>, usize), ByTextSize>);

impl ParsedCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter(256, CACHE_CAPACITY, ByTextSize))
    }

    fn get(
        &self,
        fingerprint: &[u8],
        parse: impl FnOnce() -> Result<(Parsed, usize)>,
    ) -> Result<Arc<Parsed>> {
        let parse = || parse().map(|(parsed, bytes)| (Arc::new(parsed), bytes));
        Ok(self.0.get_or_insert_with(&Fingerprint::from(fingerprint), parse)?.0)
    }
}

/// What registering a definition would do.
pub struct SchemaVerdict {
    pub compatibility: Compatibility,
    /// The version that it would answer with, instead of making one.
    pub known: Option<SchemaVersion>,
    /// Newest first.
    pub compared_with: Vec<i64>,
    pub incompatibilities: Vec<Incompatibility>,
}

/// A valid definition. It remembers its comparisons, so that they can be made before a write
/// begins, and the write need make only those with versions that came in between.
pub(super) struct Candidate<'a> {
    pub text: &'a str,
    pub fingerprint: Fingerprint,
    format: SchemaFormat,
    parsed: Arc<Parsed>,
    /// By the earlier version, and whether this is the reader.
    compared: RefCell<HashMap<(Fingerprint, bool), Option<CompatibilityError>>>,
}

impl<'a> Candidate<'a> {
    pub fn new(catalog: &Catalog, format: SchemaFormat, text: &'a str) -> Result<Self> {
        let fingerprint = fingerprint(format, text)?;
        let parsed = catalog
            .parsed_schemas
            .get(&fingerprint, || Ok((Parsed::new(format, text)?, text.len())))?;
        Ok(Self { text, fingerprint, format, parsed, compared: RefCell::default() })
    }

    pub fn check_compatibility(
        &self,
        scope: Scope<'_>,
        schema: &Schema,
        mode: Compatibility,
    ) -> Result<SchemaVerdict> {
        if schema.format != self.format {
            return Err(Error::invalid("The schema was made anew meanwhile, in another format."));
        }
        let known = scope.tx.schema_version_like(schema, &self.fingerprint)?;
        let mut verdict = SchemaVerdict {
            compatibility: mode,
            known,
            compared_with: Vec::new(),
            incompatibilities: Vec::new(),
        };
        let Some(latest) =
            schema.latest.filter(|_| verdict.known.as_ref().is_none_or(SchemaVersion::has_failed))
        else {
            return Ok(verdict);
        };
        if mode == Compatibility::Disabled {
            let (registry, name) = (&schema.at.registry, &schema.at.name);
            return Err(Error::invalid(format!(
                "Compatibility DISABLED does not allow versioning. RegistryName: {registry}, SchemaName: {name}"
            )));
        }
        let directions = [(mode.looks_backward(), true), (mode.looks_forward(), false)];
        let first = if mode.covers_history() { schema.checkpoint } else { latest };
        for (number, fingerprint) in scope.tx.accepted_schema_versions(schema, first, usize::MAX)? {
            if mode == Compatibility::None
                || verdict.incompatibilities.len() >= MAX_INCOMPATIBILITIES
            {
                break;
            }
            verdict.compared_with.push(number);
            for (_, is_backward) in directions.into_iter().filter(|it| it.0) {
                let broken = self.compare(scope, schema, (number, &fingerprint), is_backward)?;
                verdict.incompatibilities.extend(broken.map(|broken| Incompatibility {
                    earlier_version: number,
                    is_backward,
                    path: broken.path(),
                    rule: broken.rule,
                }));
            }
        }
        // A version that failed is tried again, since the mode or the earlier versions may have changed.
        verdict.known.take_if(|_| verdict.incompatibilities.is_empty());
        Ok(verdict)
    }

    fn compare(
        &self,
        scope: Scope<'_>,
        schema: &Schema,
        (number, fingerprint): (i64, &[u8]),
        is_backward: bool,
    ) -> Result<Option<CompatibilityError>> {
        let key = (fingerprint.into(), is_backward);
        if let Some(known) = self.compared.borrow().get(&key) {
            return Ok(known.clone());
        }
        let earlier = scope.catalog.parsed_schemas.get(fingerprint, || {
            let (_, text) = scope.version_of(schema, Some(number))?;
            Ok((Parsed::new(schema.format, &text)?, text.len()))
        })?;
        let broken = if is_backward {
            self.parsed.reads(&earlier)
        } else {
            self.parsed.is_read_by(&earlier)
        }
        .err();
        self.compared.borrow_mut().insert(key, broken.clone());
        Ok(broken)
    }
}
