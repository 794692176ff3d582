/// Declares a group of operations, and the method of `Catalog` that gives it.
macro_rules! facade {
    ($($(#[$doc:meta])+ $method:ident: $name:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy)]
        pub struct $name<'a>(&'a $crate::Catalog);

        impl $crate::Catalog {
            $(#[$doc])+
            pub fn $method(&self) -> $name<'_> {
                $name(self)
            }
        }

        impl std::ops::Deref for $name<'_> {
            type Target = $crate::Catalog;

            fn deref(&self) -> &$crate::Catalog {
                self.0
            }
        }
    )+};
}
pub(crate) use facade;
