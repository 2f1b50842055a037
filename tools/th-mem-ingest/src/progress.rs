//! A progress bar on standard error, if that is a terminal.

use std::io::Read;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It disappears when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn of_bytes(doing: &'static str) -> Bar {
        Bar::new(doing, "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}")
    }

    pub fn of_items(doing: &'static str) -> Bar {
        Bar::new(doing, "{msg} {wide_bar} {human_pos} of {human_len}, {eta} left")
    }

    pub fn show(&self, done: u64, total: u64) {
        self.0.set_length(total.max(done));
        self.0.set_position(done);
    }

    pub fn follow(self, size: u64, source: Box<dyn Read>) -> Box<dyn Read> {
        self.0.set_length(size);
        Box::new(self.0.wrap_read(source))
    }

    fn new(doing: &'static str, template: &str) -> Bar {
        let style = ProgressStyle::with_template(template).expect("the templates are fixed");
        Bar(ProgressBar::no_length()
            .with_style(style)
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear))
    }
}
