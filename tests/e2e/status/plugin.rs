//! `bothy` under kubectl, and under a shell's completion.

use bothy_tests::{programs, temp_dir};

use super::*;

#[tokio::test]
async fn kubectl_runs_it_as_a_plugin_and_bash_completes_it() {
    let dir = temp_dir();
    std::os::unix::fs::symlink(programs::cli(), dir.path().join("kubectl-bothy")).unwrap();
    let kubectl = async |words: &str| {
        let mut kubectl = programs::command(programs::find("kubectl"));
        kubectl.env("PATH", dir.path()).args(words.split(' '));
        Ran::of(kubectl).await
    };
    assert!(kubectl("bothy cache --help").await.success().contains("Usage: kubectl bothy cache"));
    kubectl("bothy --kubeconfig /no/such/file token list").await.refused("/no/such/file");
    kubectl("bothy --context other status").await.refused("unexpected argument '--context'");

    let script = r#"source <("$0" completion bash); COMP_WORDS=(bothy cache ve) COMP_CWORD=2
        _bothy bothy ve cache; echo "${COMPREPLY[@]}""#;
    let mut bash = programs::command("bash");
    bash.args(["-c", script]).arg(programs::cli());
    assert_eq!(Ran::of(bash).await.success(), "verify\n");
}
