//! Archives are not trusted, and are read no further than need be.

use mirage_tests::Mirage;
use mirage_tests::samples::noise;

use super::scene::{S3, Scene, in_both_layouts, in_every_scene};

in_both_layouts! {
    a_member_cannot_climb_out_by_name,
    a_member_cannot_climb_out_through_a_link,
    a_damaged_archive_leaves_the_old_file_whole,
    matching_a_very_deep_name_can_be_stopped,
}

mod on_a_bucket {
    use super::*;

    in_every_scene! {
        one_member_of_a_zip_costs_a_few_ranges,
    }
}

/// Runs `script` beside a file `keep` and an empty directory `out`, and checks that `keep` is kept.
fn beside_a_file(mirage: &Mirage, script: &str) -> String {
    let script =
        format!("cd /tmp; echo kept > keep; mkdir out; echo new > new\n{script}\ncat keep");
    let text = mirage.run(&[], &script).text();
    text.strip_suffix("kept\n").unwrap_or_else(|| panic!("the file changed: {text}")).to_owned()
}

fn a_member_cannot_climb_out_by_name(mirage: &Mirage) {
    let tar = "tar cPf t --transform 's,new,../keep,' new; tar xPf t -C out; echo $?";
    assert_eq!(beside_a_file(mirage, tar), "2\n");
    let absolute =
        "tar cPf t --transform 's,new,/tmp/keep,' new; tar xPf t -C out; cat out/tmp/keep";
    assert_eq!(beside_a_file(mirage, absolute), "new\n");
    let zip =
        "mkdir -p a/b; cp new a/keep; (cd a/b; zip -q /tmp/z ../keep); unzip -qo z -d out; echo $?";
    assert_eq!(beside_a_file(mirage, zip), "2\n");
}

fn a_member_cannot_climb_out_through_a_link(mirage: &Mirage) {
    let in_its_path =
        "ln -s .. up; tar cf t --transform 's,new,up/keep,' up new; tar xf t -C out; echo $?";
    assert_eq!(beside_a_file(mirage, in_its_path), "2\n");
    let already_there =
        "ln -s /tmp out/up; tar cf t --transform 's,new,up/keep,' new; tar xf t -C out; echo $?";
    assert_eq!(beside_a_file(mirage, already_there), "2\n");
    let in_its_place =
        "ln -s ../keep l; tar cf t --transform 's,new,l,' l new; tar xf t -C out; cat out/l";
    assert_eq!(beside_a_file(mirage, in_its_place), "new\n");
    let as_a_later_target = "ln -s /tmp sub; tar cf t --transform 's,new,keep,' sub new
        tar xf t -C out sub -C sub keep; echo $?";
    assert_eq!(beside_a_file(mirage, as_a_later_target), "2\n");
    let hard =
        "ln new h; tar cf t --transform 's,new,../keep,R' new h; tar xf t -C out; echo $?; ls out";
    assert_eq!(beside_a_file(mirage, hard), "2\nnew\n");
}

fn a_damaged_archive_leaves_the_old_file_whole(mirage: &Mirage) {
    let tar = "seq 9999 > out/keep; tar cf - -C out keep | head -c 9999 | tar xf -; echo $?";
    assert_eq!(beside_a_file(mirage, tar), "2\n");
    let gzip = "seq 9999 | gzip | head -c 999 > keep.gz; gunzip -f keep.gz; echo $?; ls *.gz";
    assert_eq!(beside_a_file(mirage, gzip), "1\nkeep.gz\n");
}

fn matching_a_very_deep_name_can_be_stopped(mirage: &Mirage) {
    let script = r#"tar cf t --transform "s,new,$(printf 'a/%.0s' {1..50000})b," new
        timeout 0.2 tar tf t --exclude='*.o' > /dev/null; echo $?"#;
    assert_eq!(beside_a_file(mirage, script), "124\n");
}

fn one_member_of_a_zip_costs_a_few_ranges(scene: &Scene) {
    scene.store.put("large", noise(1, 16 << 20));
    scene.mirage.run(&[S3], "cd /s3; echo hi > small; zip -q0 a.zip small large").ok();
    scene.proxy.reset();
    assert_eq!(scene.mirage.run(&[S3], "unzip -p /s3/a.zip small").ok(), "hi\n");
    assert!(scene.proxy.downloaded() < 4 << 20, "{}", scene.proxy.downloaded());
}
