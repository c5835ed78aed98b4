//! Resource types, and the names of labels and annotations.
