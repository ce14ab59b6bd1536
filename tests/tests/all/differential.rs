//! Generated scripts give the output and exit code that bash and the GNU tools give.

use mirage_tests::{
    Layout, Mirage,
    conformance::{Case, TreeChanges, fixture_copy, real_bash},
    generators, in_parallel, setting,
};

fn agrees(generate: fn(&mut fastrand::Rng) -> String) {
    let first = setting("MIRAGE_SEED", 0);
    let count = setting("MIRAGE_DIFFERENTIAL_SCRIPTS", 200);
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut differences = in_parallel(first..first + count, |_, seed| {
        let script = generate(&mut fastrand::Rng::with_seed(seed));
        let directory = fixture_copy();
        let real = real_bash(directory.path(), &script);
        let tree = TreeChanges::of(directory.path());
        Case::expecting(format!("MIRAGE_SEED={seed}"), script, &real, tree).check(&mirage)
    });
    let found = differences.len();
    differences.sort_by_key(String::len);
    differences.truncate(10);
    assert!(found == 0, "{found} of {count} differ; the shortest:\n\n{}", differences.join("\n"));
}

macro_rules! tools {
    ($($tool:ident)*) => {$(
        #[test]
        #[ignore = "needs bash 5.2 and the GNU tools"]
        fn $tool() {
            agrees(generators::$tool::script);
        }
    )*};
}

tools!(awk cut diff find grep printf sed shell sort tr);
