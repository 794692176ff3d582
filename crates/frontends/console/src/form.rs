//! Forms. Each is posted to its own page, which after a mistake is shown again with what was typed.

use askama::Template;
use askama::filters::HtmlSafe;
use lakebinder_model::{Error, ErrorKind, ErrorObject};

use crate::link::Link;
use crate::visit::{Visit, value_in};

/// Where to go once it is done.
pub(crate) type Submitted = Result<Link, Mistake>;

pub(crate) struct Mistake {
    /// Empty if it is of the form as a whole.
    pub field: &'static str,
    pub error: Error,
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Self {
        Self { field: "", error }
    }
}

pub(crate) fn mistake(field: &'static str, message: &str) -> Mistake {
    Mistake { field, error: Error::invalid(message) }
}

/// A field, and what the errors that belong beside it are about.
pub(crate) type Blamed = (&'static str, &'static [ErrorObject]);

/// The field takes any error but a refusal for lack of rights, which is of the form as a whole.
pub(crate) const ANY: &[ErrorObject] = &[];

pub(crate) trait Blame<T> {
    /// Puts a failure beside the first field that takes it.
    fn blame(self, fields: &[Blamed]) -> Result<T, Mistake>;
}

impl<T> Blame<T> for Result<T, Error> {
    fn blame(self, fields: &[Blamed]) -> Result<T, Mistake> {
        self.map_err(|error| {
            let object = match (error.kind(), error.object()) {
                (ErrorKind::AccessDenied, None | Some(ErrorObject::IamAction)) => {
                    return error.into();
                }
                (ErrorKind::AlreadyExists, None) => Some(ErrorObject::Name),
                (_, object) => object,
            };
            let takes = |(_, objects): &&Blamed| {
                *objects == ANY || object.is_some_and(|it| objects.contains(&it))
            };
            Mistake { field: fields.iter().find(takes).map_or("", |it| it.0), error }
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

impl Visit {
    /// As it was typed.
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

    pub fn required(&self, name: &'static str) -> Result<String, Mistake> {
        self.optional(name).ok_or_else(|| mistake(name, "Fill this in."))
    }

    /// Of a field that separates them with commas.
    pub fn items(&self, name: &str) -> Vec<String> {
        self.sent(name)
            .split([',', '\n'])
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect()
    }

    pub fn required_items(&self, name: &'static str) -> Result<Vec<String>, Mistake> {
        Some(self.items(name))
            .filter(|it| !it.is_empty())
            .ok_or_else(|| mistake(name, "Name at least one."))
    }

    pub fn has_failed(&self, form: &str) -> bool {
        self.mistake.get().is_some() && self.sent("form") == form
    }

    fn error_at(&self, form: &str, field: &str) -> Option<&str> {
        let mistake =
            self.mistake.get().filter(|it| it.field == field && self.sent("form") == form);
        mistake.inspect(|_| self.is_mistake_shown.set(true)).map(|it| it.error.message())
    }

    /// For the end of a page whose form is gone: the error, and what was typed.
    pub fn lost_form(&self) -> Option<(&str, String)> {
        let mistake = self.mistake.get().filter(|_| !self.is_mistake_shown.get())?;
        Some((mistake.error.message(), self.sent(mistake.field).to_owned()))
    }

    /// Its error is at its top.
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

    /// A link can fill it in. With an empty `form`, it is a field of a filter.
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

    /// Puts a filter's refusal beside its field.
    pub fn filtered<T: Default>(
        &self,
        outcome: Result<T, Error>,
        fields: &[Blamed],
    ) -> Result<T, Error> {
        use ErrorKind::{InvalidInput, Unsupported};
        match outcome.blame(fields) {
            Err(it)
                if self.given(it.field).is_some()
                    && self.form.is_none()
                    && matches!(it.error.kind(), InvalidInput | Unsupported) =>
            {
                self.mistake.get_or_init(|| it);
                Ok(T::default())
            }
            outcome => self.excusing(outcome.map_err(|it| it.error)),
        }
    }
}
