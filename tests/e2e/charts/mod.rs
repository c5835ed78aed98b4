//! The Helm charts, the image, and the alerts and dashboard.

mod helm;
pub mod image;
mod monitoring;
mod pods;
mod render;
mod values;
