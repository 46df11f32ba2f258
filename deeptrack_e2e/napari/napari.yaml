name: deeptrack-e2e
display_name: deeptrack-e2e
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: deeptrack-e2e.read
      title: Open tracks with their video and masks
      python_name: deeptrack_e2e.napari.reader:reader_for
    - id: deeptrack-e2e.track
      title: Track a layer
      python_name: deeptrack_e2e.napari.track_widget:TrackWidget
    - id: deeptrack-e2e.correct
      title: Correct tracks and masks
      python_name: deeptrack_e2e.napari.correct_widget:CorrectWidget
  readers:
    - command: deeptrack-e2e.read
      filename_patterns: ["*.csv", "*.parquet", "*.xml", "*.txt", "*.geff"]
      accepts_directories: true
  widgets:
    - command: deeptrack-e2e.track
      display_name: Track
    - command: deeptrack-e2e.correct
      display_name: Correct
