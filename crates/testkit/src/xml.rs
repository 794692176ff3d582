//! Reads the XML that S3, IAM, STS and CloudFormation answer with.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// Returns an element without a name, whose child is the document's root.
    pub fn parse(xml: &str) -> Self {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        Self::read(&mut reader, xml, "")
    }

    fn read(reader: &mut Reader<&[u8]>, xml: &str, name: &str) -> Self {
        let mut element = Self { name: name.to_owned(), ..Self::default() };
        let mut escaped = String::new();
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().unwrap_or_else(|error| panic!("{error} in {xml}"));
            let source = &xml[start..reader.buffer_position() as usize];
            match event {
                Event::Start(_) => {
                    let name = source[1..].split([' ', '/', '>']).next().unwrap_or_default();
                    element.children.push(Self::read(reader, xml, name));
                }
                Event::Text(_) | Event::GeneralRef(_) => escaped.push_str(source),
                Event::End(_) | Event::Eof => break,
                _ => {}
            }
        }
        element.text = unescape(&escaped).expect("the text is escaped").into_owned();
        element
    }

    pub fn texts_of(&self, name: &str) -> Vec<String> {
        let own = (self.name == name).then(|| self.text.clone());
        own.into_iter().chain(self.children.iter().flat_map(|it| it.texts_of(name))).collect()
    }

    /// AWS's query protocol writes a list as elements named `member`.
    pub fn to_json(&self) -> Value {
        let children = self.children.iter();
        match self.children.first() {
            None => self.text.as_str().into(),
            Some(first) if first.name == "member" => children.map(Self::to_json).collect(),
            Some(_) => children.map(|it| (it.name.clone(), it.to_json())).collect(),
        }
    }
}
