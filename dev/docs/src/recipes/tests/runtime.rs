recipe!("tokio");
