//! Mirage, a store, and a proxy between them.

use mirage_tests::{Layout, Mirage, Proxy, Store, Workspace};

/// The bucket, writable at `/s3`.
pub const S3: &str = "s3://data@write:/s3";

pub struct Scene {
    pub mirage: Mirage,
    pub proxy: Proxy,
    pub store: Store,
    pub layout: Layout,
    /// Whether the store is MinIO, where tests use their full sizes.
    pub full: bool,
}

impl Scene {
    pub fn new(layout: Layout, full: bool) -> Self {
        let store = if full { Store::minio() } else { Store::in_process() };
        let proxy = Proxy::start(store.endpoint());
        Self { mirage: Mirage::start(layout, proxy.endpoint()), proxy, store, layout, full }
    }

    /// Another installation on the same store.
    pub fn mirage_with(&self, variables: &[(&str, &str)]) -> Mirage {
        Mirage::with_variables(self.layout, self.proxy.endpoint(), variables)
    }

    /// Puts these objects, and makes a workspace with [`S3`].
    #[track_caller]
    pub fn workspace(&self, objects: &[(&str, &str)]) -> Workspace<'_> {
        objects.iter().for_each(|&(key, text)| self.store.put(key, text.to_owned()));
        self.mirage.mount(&[S3])
    }

    /// Asserts that the bucket has these objects, in the order of their keys, and no others.
    #[track_caller]
    pub fn assert_holds(&self, objects: &[(&str, &str)]) {
        let keys = self.store.keys();
        let texts: Vec<_> = keys.iter().map(|key| self.store.text(key).unwrap()).collect();
        let found: Vec<_> = keys.iter().zip(&texts).map(|(key, text)| (&**key, &**text)).collect();
        assert_eq!(found, objects);
    }
}

/// Makes each `fn(&Scene)` a test in both layouts, on the in-process store and on MinIO.
macro_rules! in_every_scene {
    ($($name:ident,)*) => {
        in_every_scene!(embedded, Embedded, false, []; $($name)*);
        in_every_scene!(separate, Separate, false, []; $($name)*);
        in_every_scene!(embedded_minio, Embedded, true, [ignore = "needs MinIO"]; $($name)*);
        in_every_scene!(separate_minio, Separate, true, [ignore = "needs MinIO"]; $($name)*);
    };
    ($module:ident, $layout:ident, $full:literal, $attribute:tt; $($name:ident)*) => {
        mod $module {
            $(crate::product::scene::in_every_scene!(@test $attribute $name $layout $full);)*
        }
    };
    (@test [$($attribute:meta)?] $name:ident $layout:ident $full:literal) => {
        #[test]
        $(#[$attribute])?
        fn $name() {
            super::$name(&crate::product::scene::Scene::new(mirage_tests::Layout::$layout, $full));
        }
    };
}

/// Makes each `fn(&Mirage)`, which needs no bucket, a test in both layouts.
macro_rules! in_both_layouts {
    ($($name:ident,)*) => {
        in_both_layouts!(embedded, Embedded; $($name)*);
        in_both_layouts!(separate, Separate; $($name)*);
    };
    ($module:ident, $layout:ident; $($name:ident)*) => {
        mod $module {
            $(#[test]
            fn $name() {
                super::$name(&mirage_tests::Mirage::without_s3(mirage_tests::Layout::$layout));
            })*
        }
    };
}

pub(crate) use {in_both_layouts, in_every_scene};
