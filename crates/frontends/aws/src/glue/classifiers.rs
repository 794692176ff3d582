use lakebinder_catalog::Catalog;
use lakebinder_crawler::check_classifier;
use lakebinder_model::ClassifierDefinition::{self, Csv, Grok, Json, Xml};
use lakebinder_model::{
    Caller, Classifier, CsvClassifier, Error, GrokClassifier, JsonClassifier, Result, XmlClassifier,
};

use super::convert::Convert;
use super::{Done, page, wire};

/// A definition with the members that a request gives, and otherwise those of `$old`.
macro_rules! merged {
    ($kind:ident { $($required:ident),*; $($optional:ident),* }, $given:ident, $old:expr) => {{
        let old: $kind = $old;
        $kind {
            $($required: Option::from($given.$required.clone()).unwrap_or(old.$required),)*
            $($optional: $given.$optional.clone().or(old.$optional),)*
        }
    }};
}

/// The two requests have the same members, but are different types.
macro_rules! put {
    ($catalog:ident, $caller:ident, $request:ident, $is_new:literal) => {{
        let kinds = ($request.grok_classifier, $request.xml_classifier, $request.json_classifier, $request.csv_classifier);
        let name = match &kinds {
            (Some(it), None, None, None) => &it.name,
            (None, Some(it), None, None) => &it.name,
            (None, None, Some(it), None) => &it.name,
            (None, None, None, Some(it)) => &it.name,
            _ => return Err(Error::invalid("Give exactly one classifier.")),
        };
        let define = |old: Option<ClassifierDefinition>| {
            let blank = || match &kinds {
                (Some(_), ..) => Grok(Default::default()),
                (_, Some(_), ..) => Xml(Default::default()),
                (.., Some(_), _) => Json(Default::default()),
                _ => Csv(Default::default()),
            };
            let new = match (&kinds, old.unwrap_or_else(blank)) {
                ((Some(it), ..), Grok(old)) => Grok(merged!(GrokClassifier { classification, grok_pattern; custom_patterns }, it, old)),
                ((_, Some(it), ..), Xml(old)) => Xml(merged!(XmlClassifier { classification; row_tag }, it, old)),
                ((.., Some(it), _), Json(old)) => Json(merged!(JsonClassifier { json_path; }, it, old)),
                ((.., Some(it)), Csv(old)) => Csv(merged!(
                    CsvClassifier {
                        ; delimiter, quote_symbol, contains_header, header, disable_value_trimming,
                        allow_single_column, custom_datatype_configured, custom_datatypes, serde
                    },
                    it,
                    old
                )),
                _ => return Err(Error::invalid(format!("Classifier {name} is of another kind, which cannot change."))),
            };
            check_classifier(&new).map(|()| new)
        };
        $catalog.crawlers().put_classifier($caller, name, $is_new, define).map(|()| Done {})
    }};
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateClassifierRequest,
) -> Result<Done> {
    put!(catalog, caller, request, true)
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateClassifierRequest,
) -> Result<Done> {
    put!(catalog, caller, request, false)
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetClassifierRequest,
) -> Result<wire::GetClassifierResponse> {
    Ok(wire::GetClassifierResponse {
        classifier: Some(render(catalog.crawlers().get_classifier(caller, &request.name)?)),
    })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetClassifiersRequest,
) -> Result<wire::GetClassifiersResponse> {
    let listing = catalog
        .crawlers()
        .list_classifiers(caller, &page(request.next_token, request.max_results, 100))?;
    Ok(wire::GetClassifiersResponse {
        classifiers: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteClassifierRequest,
) -> Result<Done> {
    catalog.crawlers().delete_classifier(caller, &request.name).map(|()| Done {})
}

fn render(classifier: Classifier) -> wire::Classifier {
    let Classifier { name, version, created_at, updated_at, definition, .. } = classifier;
    let (version, creation_time, last_updated) =
        (Some(version), Some(created_at.convert()), Some(updated_at.convert()));
    macro_rules! shown {
        ($kind:ident, $it:ident: $($member:ident),*) => {
            Some(wire::$kind { name, version, creation_time, last_updated, $($member: $it.$member),* })
        };
    }
    let mut shown = wire::Classifier::default();
    match definition {
        Grok(it) => {
            shown.grok_classifier =
                shown!(GrokClassifier, it: classification, grok_pattern, custom_patterns)
        }
        Xml(it) => shown.xml_classifier = shown!(XMLClassifier, it: classification, row_tag),
        Json(it) => shown.json_classifier = shown!(JsonClassifier, it: json_path),
        Csv(it) => {
            shown.csv_classifier = shown!(
                CsvClassifier, it: delimiter, quote_symbol, contains_header, header, disable_value_trimming,
                allow_single_column, custom_datatype_configured, custom_datatypes, serde
            );
        }
    }
    shown
}
