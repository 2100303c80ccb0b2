//! Macros that define a type and keep its declaration as a constant, from which `tests/generated` writes the other
//! languages' types. Nothing else reads those constants, so they take no room in the component.

/// Related calls, with the types that are declared beside them.
pub struct Topic {
    pub title: &'static str,
    pub calls: &'static [Call],
    pub settings: &'static [Struct],
    pub reports: &'static [Struct],
}

/// A function of `wit/tables.wit`, with the names of its types.
pub struct Call {
    pub name: &'static str,
    pub doc: &'static str,
    pub settings: Option<&'static str>,
    pub report: Option<&'static str>,
    /// Present for an operation, which is a call of a table whose functions in WIT and in every host are generated.
    pub operation: Option<Extra>,
}

/// What an operation takes besides its settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    Nothing,
    /// The name of what it makes or deletes.
    Name,
    /// A scratch store and a pool of threads, which the host lends.
    Workspace,
}

pub struct Struct {
    pub name: &'static str,
    pub doc: &'static str,
    pub fields: &'static [Field],
}

pub struct Field {
    pub name: &'static str,
    pub doc: &'static str,
    /// The type as it is written, so an alias can stand for another type in another language.
    pub rust_type: &'static str,
    /// A setting's name in the pairs, or a report member's `serde` attribute.
    pub wire: &'static str,
}

/// Defines `CALLS` from lines such as `"table.clean" takes CleanSettings, reports CleanReport, operation;`. An
/// operation's line may end in `with` and an [`Extra`].
macro_rules! calls {
    ($(
        $(#[doc = $doc:literal])*
        $name:literal $(takes $settings:ident)? $(, reports $report:ident)? $(, operation $(with $extra:ident)?)?;
    )*) => {
        const CALLS: &[$crate::declare::Call] = &[$($crate::declare::Call {
            name: $name,
            doc: concat!($($doc),*),
            settings: [$(Some(stringify!($settings)),)? None][0],
            report: [$(Some(stringify!($report)),)? None][0],
            operation: [$(Some([$($crate::declare::Extra::$extra,)? $crate::declare::Extra::Nothing][0]),)? None][0],
        }),*];
    };
}

/// Defines structs of settings, and `SETTINGS`. Each field ends in its name in the pairs. A field without such a name
/// is another struct of settings, whose pairs stand among these.
macro_rules! settings {
    ($(
        $(#[doc = $doc:literal])*
        pub struct $name:ident {
            $($(#[doc = $field_doc:literal])* pub $field:ident: $type:ty $(= $key:literal)?,)*
        }
    )*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Debug, Default, PartialEq)]
            pub struct $name {
                $($(#[doc = $field_doc])* pub $field: $type,)*
            }

            impl $crate::Setting for $name {
                fn take(_: &'static str, from: &mut $crate::settings::Parser) -> Result<Self, $crate::Refusal> {
                    Ok(Self { $($field: $crate::Setting::take(concat!($($key)?), from)?,)* })
                }

                fn put(self, _: &str, into: &mut $crate::Settings) {
                    $($crate::Setting::put(self.$field, concat!($($key)?), into);)*
                }
            }

            impl From<$name> for $crate::Settings {
                fn from(typed: $name) -> Self {
                    let mut settings = Self::new();
                    $crate::Setting::put(typed, "", &mut settings);
                    settings
                }
            }
        )*

        const SETTINGS: &[$crate::declare::Struct] = &[$($crate::declare::Struct {
            name: stringify!($name),
            doc: concat!($($doc),*),
            fields: &[$($crate::declare::Field {
                name: stringify!($field),
                doc: concat!($($field_doc),*),
                rust_type: stringify!($type),
                wire: concat!($($key)?),
            }),*],
        }),*];
    };
}

/// Defines the structs of reports, and `REPORTS`.
macro_rules! reports {
    ($(
        $(#[doc = $doc:literal])*
        pub struct $name:ident {
            $($(#[doc = $field_doc:literal])* $(#[serde $serde:tt])? pub $field:ident: $type:ty,)*
        }
    )*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
            pub struct $name {
                $($(#[doc = $field_doc])* $(#[serde $serde])? pub $field: $type,)*
            }
        )*

        const REPORTS: &[$crate::declare::Struct] = &[$($crate::declare::Struct {
            name: stringify!($name),
            doc: concat!($($doc),*),
            fields: &[$($crate::declare::Field {
                name: stringify!($field),
                doc: concat!($($field_doc),*),
                rust_type: stringify!($type),
                wire: stringify!($($serde)?),
            }),*],
        }),*];
    };
}

/// Defines enums whose values are words, and `CHOICES`. The text after a name is what a refusal says is expected.
macro_rules! choices {
    ($($(#[doc = $doc:literal])* pub enum $name:ident: $expected:literal {
        $first:ident = $first_word:literal $(, $variant:ident = $word:literal)*
    })*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
            pub enum $name {
                #[default]
                #[serde(rename = $first_word)]
                $first,
                $(#[serde(rename = $word)] $variant,)*
            }

            impl $crate::Spelled for $name {
                const EXPECTED: &'static str = $expected;

                fn parse(text: &str) -> Option<Self> {
                    match text {
                        $first_word => Some(Self::$first),
                        $($word => Some(Self::$variant),)*
                        _ => None,
                    }
                }
            }

            impl std::fmt::Display for $name {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.write_str(match self { Self::$first => $first_word, $(Self::$variant => $word,)* })
                }
            }
        )*

        /// Each enum's name and words.
        #[doc(hidden)]
        pub const CHOICES: &[(&str, &[&str])] = &[$((stringify!($name), &[$first_word $(, $word)*])),*];
    };
}

/// Defines `Verb` from lines such as `DropColumn = "drop-column" "COLUMN";`, which may end in `to` and a second word.
macro_rules! verbs {
    ($($(#[doc = $doc:literal])* $variant:ident = $name:literal $subject:literal $(to $to:literal)?;)*) => {
        /// A kind of change that `table.alter` takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Verb {
            $($(#[doc = $doc])* $variant,)*
        }

        impl Verb {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The key of the change's first pair.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What the value of that pair stands for, such as `COLUMN`.
            pub fn subject(self) -> &'static str {
                match self { $(Self::$variant => $subject,)* }
            }

            /// What the value of the second pair stands for, if the change has one. That pair's key is `to`.
            pub fn to(self) -> Option<&'static str> {
                match self { $(Self::$variant => [$(Some($to),)? None][0],)* }
            }

            /// What the change does, in a sentence or two.
            pub fn doc(self) -> &'static str {
                match self { $(Self::$variant => concat!($($doc),*),)* }.trim_start()
            }
        }
    };
}

pub(crate) use {calls, choices, reports, settings, verbs};
