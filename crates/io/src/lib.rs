//! File readers and the model file of Tenfold.
