"""`measure`: a score for every gaze point, and each observer's means."""
