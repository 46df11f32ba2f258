<?xml version="1.0" encoding="UTF-8"?>
<root>
<TrackContestISBI2012 SNR="NA" density="NA" scenario="NA" info='{"deeptrack-e2e": 1, "written_by": "0.1.0", "settings": {"model": "yeast", "diameter": 25.627372819688826, "contrast": 220.15737915039062, "step": 1.2564965742488865, "search_range": null, "memory": 7, "similarity": "ts+motion", "tracking_range": 4, "lineage": "budding", "version": "0.1.0", "threshold": 0.5, "search_range_given": false, "fill_gaps": true, "calibration": "Pixel size 0.125 \u00b5m (from ImageJ metadata), frame interval 300 s (from ImageJ metadata)", "warnings": [], "source": "/data/colony.tif", "frames": [0, 8, 1], "shape": [96, 96], "selection": {}, "pixel_size": 0.125, "frame_interval": 300.0, "request": {"version": "0.1.0", "video": "bc7da0182a735973", "files": {}, "model": "yeast"}, "tracks": 4, "points": 25, "masks": "/data/colony.masks.tif"}, "parents": [[4, 1]]}'>
<particle id="1">
<detection t="0" x="66.5811" y="36.7568" z="0.0"/>
<detection t="1" x="66.4207" y="35.4857" z="0.0"/>
<detection t="2" x="66.1429" y="35.6419" z="0.0"/>
<detection t="3" x="66.3397" y="36.0344" z="0.0"/>
<detection t="4" x="63.3277" y="35.7303" z="0.0"/>
<detection t="5" x="62.3433" y="36.1007" z="0.0"/>
<detection t="6" x="61.1063" y="35.2313" z="0.0"/>
<detection t="7" x="59.9887" y="36.0677" z="0.0"/>
</particle>
<particle id="2">
<detection t="0" x="50.2679" y="49.825" z="0.0"/>
<detection t="1" x="50.3816" y="48.6855" z="0.0"/>
<detection t="2" x="50.0951" y="49.1232" z="0.0"/>
<detection t="3" x="49.7194" y="49.2806" z="0.0"/>
<detection t="4" x="48.9231" y="50.535" z="0.0"/>
<detection t="5" x="48.5" y="51.9189" z="0.0"/>
<detection t="6" x="48.4545" y="51.7778" z="0.0"/>
<detection t="7" x="47.4375" y="52.8816" z="0.0"/>
</particle>
<particle id="3">
<detection t="0" x="36.6074" y="49.6593" z="0.0"/>
<detection t="1" x="36.2878" y="47.9856" z="0.0"/>
<detection t="2" x="35.8874" y="47.6358" z="0.0"/>
<detection t="3" x="35.3765" y="47.4294" z="0.0"/>
<detection t="4" x="34.5819" y="47.4915" z="0.0"/>
<detection t="5" x="33.4118" y="48.7304" z="0.0"/>
<detection t="6" x="33.0" y="48.4664" z="0.0"/>
<detection t="7" x="31.9662" y="48.2447" z="0.0"/>
</particle>
<particle id="4">
<detection t="7" x="75.7083" y="37.6667" z="0.0"/>
</particle>
</TrackContestISBI2012>
</root>
