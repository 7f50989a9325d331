use super::{occupy, one_worker};
use anyhow::Context;

recipe!("anyhow");

#[tokio::test]
async fn a_refusal_under_any_context_is_still_answered_as_one() {
    let pool = one_worker(0).build().unwrap();
    let _busy = occupy(&pool);
    for result in [
        pool.run(|| ()).await.context("while awaiting"),
        pool.execute(|| ()).context("while submitting"),
    ] {
        let error = result.context("in a handler").unwrap_err();
        let is_ours = |it: &(dyn std::error::Error + 'static)| {
            it.is::<sluicegate::Refusal>() || it.is::<sluicegate::Error>()
        };
        assert!(error.chain().any(is_ours));
        let response = AppError(error).into_response();
        assert_eq!(response.status(), 503);
        assert!(response.headers().contains_key("retry-after"));
    }
    assert_eq!(
        AppError(anyhow::anyhow!("a bug")).into_response().status(),
        500
    );
}
