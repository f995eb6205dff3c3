//! EEG recordings: channels, filters, epochs and wavelets.
