//! The tile planner of Tenfold.
