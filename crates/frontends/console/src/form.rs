//! Forms. Each is posted to its own page, which on an error is shown again with what was typed.

use askama::Template;
use askama::filters::HtmlSafe;
use lakebinder_model::{Error, ErrorKind, ErrorObject};

use crate::context::{PageContext, value_in};
use crate::link::Link;

/// The page to redirect to after a successful submit.
pub(crate) type Submitted = Result<Link, FormError>;

pub(crate) struct FormError {
    /// Empty if the error is about the whole form.
    pub field: &'static str,
    pub error: Error,
}

impl From<Error> for FormError {
    fn from(error: Error) -> Self {
        Self { field: "", error }
    }
}

pub(crate) fn form_error(field: &'static str, message: &str) -> FormError {
    FormError { field, error: Error::invalid(message) }
}

/// A form field, and the kinds of object whose errors are shown beside it.
pub(crate) type ErrorField = (&'static str, &'static [ErrorObject]);

/// Matches any error except access denied, which is shown for the whole form.
pub(crate) const ANY: &[ErrorObject] = &[];

pub(crate) trait AttachToField<T> {
    /// Attaches an error to the first field that matches it.
    fn attach_to_field(self, fields: &[ErrorField]) -> Result<T, FormError>;
}

impl<T> AttachToField<T> for Result<T, Error> {
    fn attach_to_field(self, fields: &[ErrorField]) -> Result<T, FormError> {
        self.map_err(|error| {
            let object = match (error.kind(), error.object()) {
                (ErrorKind::AccessDenied, None | Some(ErrorObject::IamAction)) => {
                    return error.into();
                }
                (ErrorKind::AlreadyExists, None) => Some(ErrorObject::Name),
                (_, object) => object,
            };
            let takes = |(_, objects): &&ErrorField| {
                *objects == ANY || object.is_some_and(|it| objects.contains(&it))
            };
            FormError { field: fields.iter().find(takes).map_or("", |it| it.0), error }
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Line,
    Secret,
    Area,
    Choice,
    Checks,
}

#[derive(Template)]
#[template(path = "parts/field.html")]
pub(crate) struct Field {
    id: String,
    name: &'static str,
    label: &'static str,
    kind: Kind,
    /// `None` until something was typed or given.
    values: Option<Vec<String>>,
    hint: &'static str,
    example: &'static str,
    options: Vec<String>,
    error: Option<String>,
}

impl HtmlSafe for Field {}

impl Field {
    pub fn or(mut self, value: impl ToString) -> Self {
        self.values.get_or_insert_with(|| vec![value.to_string()]);
        self
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub fn like(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    pub fn secret(self) -> Self {
        Self { kind: Kind::Secret, values: None, ..self }
    }

    pub fn area(self) -> Self {
        Self { kind: Kind::Area, ..self }
    }

    pub fn suggesting(self, options: &[String]) -> Self {
        Self { options: options.to_vec(), ..self }
    }

    /// The options are separated by `|`, here and in `any_of`.
    pub fn one_of(self, options: &str) -> Self {
        Self { kind: Kind::Choice, options: options.split('|').map(String::from).collect(), ..self }
    }

    pub fn any_of(self, options: &str) -> Self {
        Self { kind: Kind::Checks, ..self.one_of(options) }
    }

    fn value(&self) -> &str {
        self.values.iter().flatten().next().map_or("", String::as_str)
    }

    fn is_chosen(&self, option: &str) -> bool {
        self.values.iter().flatten().any(|it| it == option)
    }
}

/// What every posted form starts with.
#[derive(Template)]
#[template(path = "parts/form_start.html")]
pub(crate) struct FormStart<'a> {
    form: &'a str,
    token: &'a str,
    error: Option<&'a str>,
}

impl HtmlSafe for FormStart<'_> {}

impl PageContext {
    /// A submitted field's value, exactly as it was typed.
    pub fn sent(&self, name: &str) -> &str {
        self.form.as_ref().and_then(|it| value_in(it, name)).unwrap_or_default()
    }

    pub fn all_sent(&self, name: &str) -> Vec<String> {
        self.form
            .iter()
            .flatten()
            .filter(|(own, _)| own == name)
            .map(|(_, value)| value.replace("\r\n", "\n"))
            .collect()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.sent(name).trim().replace("\r\n", "\n")).filter(|it| !it.is_empty())
    }

    pub fn required(&self, name: &'static str) -> Result<String, FormError> {
        self.optional(name).ok_or_else(|| form_error(name, "Fill this in."))
    }

    /// The items of a comma-separated field.
    pub fn items(&self, name: &str) -> Vec<String> {
        self.sent(name)
            .split([',', '\n'])
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect()
    }

    pub fn required_items(&self, name: &'static str) -> Result<Vec<String>, FormError> {
        Some(self.items(name))
            .filter(|it| !it.is_empty())
            .ok_or_else(|| form_error(name, "Name at least one."))
    }

    pub fn has_failed(&self, form: &str) -> bool {
        self.form_error.get().is_some() && self.sent("form") == form
    }

    fn error_at(&self, form: &str, field: &str) -> Option<&str> {
        let form_error =
            self.form_error.get().filter(|it| it.field == field && self.sent("form") == form);
        form_error.inspect(|_| self.is_form_error_shown.set(true)).map(|it| it.error.message())
    }

    /// For the end of a page whose form is gone: the error, and what was typed.
    pub fn lost_form(&self) -> Option<(&str, String)> {
        let form_error = self.form_error.get().filter(|_| !self.is_form_error_shown.get())?;
        Some((form_error.error.message(), self.sent(form_error.field).to_owned()))
    }

    /// Starts a form whose error is shown at its top.
    pub fn form<'a>(&'a self, form: &'a str) -> FormStart<'a> {
        FormStart { error: self.error_at(form, ""), ..self.button_form(form) }
    }

    /// For a form that is only a button. Its error is at the top of the page.
    pub fn button_form<'a>(&'a self, form: &'a str) -> FormStart<'a> {
        FormStart {
            form,
            token: self.session.as_ref().map_or("", |it| &it.form_token),
            error: None,
        }
    }

    /// A query parameter can prefill the field. An empty `form` means a field of a filter.
    pub fn field(&self, form: &str, name: &'static str, label: &'static str) -> Field {
        let values = match self.form.is_some() && self.has_failed(form) {
            true => Some(self.all_sent(name)),
            false => self.given(name).map(|it| vec![it.to_owned()]),
        };
        let error = self.error_at(form, name).map(String::from);
        Field {
            id: format!("{form}-{name}"),
            name,
            label,
            kind: Kind::Line,
            values,
            hint: "",
            example: "",
            options: Vec::new(),
            error,
        }
    }

    /// Shows an invalid filter's error beside its field.
    pub fn filtered<T: Default>(
        &self,
        outcome: Result<T, Error>,
        fields: &[ErrorField],
    ) -> Result<T, Error> {
        use ErrorKind::{InvalidInput, Unsupported};
        match outcome.attach_to_field(fields) {
            Err(it)
                if self.given(it.field).is_some()
                    && self.form.is_none()
                    && matches!(it.error.kind(), InvalidInput | Unsupported) =>
            {
                self.form_error.get_or_init(|| it);
                Ok(T::default())
            }
            outcome => self.or_notice(outcome.map_err(|it| it.error)),
        }
    }
}
