<?xml version="1.0" encoding="UTF-8"?>
<TrackMate version="7.0.0">
<Log>{"deeptrack-e2e": 1, "written_by": "0.1.0", "settings": {"model": "yeast", "diameter": 25.627372819688826, "contrast": 220.15737915039062, "step": 1.2564965742488865, "search_range": null, "memory": 7, "similarity": "ts+motion", "tracking_range": 4, "lineage": "budding", "version": "0.1.0", "threshold": 0.5, "search_range_given": false, "fill_gaps": true, "calibration": "Pixel size 0.125 \u00b5m (from ImageJ metadata), frame interval 300 s (from ImageJ metadata)", "warnings": [], "source": "/data/colony.tif", "frames": [0, 8, 1], "shape": [96, 96], "selection": {}, "pixel_size": 0.125, "frame_interval": 300.0, "request": {"version": "0.1.0", "video": "bc7da0182a735973", "files": {}, "model": "yeast"}, "tracks": 4, "points": 25, "masks": "/data/colony.masks.tif"}, "columns": {"particle": ["particle", "int64"], "link_score": ["link_score", "float32"], "area": ["area", "int64"], "major_axis": ["major_axis", "float64"], "minor_axis": ["minor_axis", "float64"], "orientation": ["orientation", "float64"], "intensity": ["intensity", "float32"], "background": ["background", "float32"], "parent": ["parent", "int64"], "parent_score": ["parent_score", "float32"], "interpolated": ["interpolated", "bool"], "y_um": ["y_um", "float64"], "x_um": ["x_um", "float64"], "area_um2": ["area_um2", "float64"], "time_s": ["time_s", "float64"]}}
</Log>
<Model spatialunits="micron" timeunits="sec">
<FeatureDeclarations>
<SpotFeatures>
<Feature feature="FRAME" name="FRAME" shortname="FRAME" dimension="NONE" isint="true"/>
<Feature feature="POSITION_X" name="POSITION_X" shortname="POSITION_X" dimension="POSITION" isint="false"/>
<Feature feature="POSITION_Y" name="POSITION_Y" shortname="POSITION_Y" dimension="POSITION" isint="false"/>
<Feature feature="POSITION_Z" name="POSITION_Z" shortname="POSITION_Z" dimension="POSITION" isint="false"/>
<Feature feature="POSITION_T" name="POSITION_T" shortname="POSITION_T" dimension="TIME" isint="false"/>
<Feature feature="RADIUS" name="RADIUS" shortname="RADIUS" dimension="LENGTH" isint="false"/>
<Feature feature="QUALITY" name="QUALITY" shortname="QUALITY" dimension="QUALITY" isint="false"/>
<Feature feature="VISIBILITY" name="VISIBILITY" shortname="VISIBILITY" dimension="NONE" isint="true"/>
<Feature feature="particle" name="particle" shortname="particle" dimension="NONE" isint="true"/>
<Feature feature="link_score" name="link_score" shortname="link_score" dimension="NONE" isint="false"/>
<Feature feature="area" name="area" shortname="area" dimension="NONE" isint="true"/>
<Feature feature="major_axis" name="major_axis" shortname="major_axis" dimension="NONE" isint="false"/>
<Feature feature="minor_axis" name="minor_axis" shortname="minor_axis" dimension="NONE" isint="false"/>
<Feature feature="orientation" name="orientation" shortname="orientation" dimension="NONE" isint="false"/>
<Feature feature="intensity" name="intensity" shortname="intensity" dimension="NONE" isint="false"/>
<Feature feature="background" name="background" shortname="background" dimension="NONE" isint="false"/>
<Feature feature="parent" name="parent" shortname="parent" dimension="NONE" isint="true"/>
<Feature feature="parent_score" name="parent_score" shortname="parent_score" dimension="NONE" isint="false"/>
<Feature feature="interpolated" name="interpolated" shortname="interpolated" dimension="NONE" isint="true"/>
<Feature feature="y_um" name="y_um" shortname="y_um" dimension="NONE" isint="false"/>
<Feature feature="x_um" name="x_um" shortname="x_um" dimension="NONE" isint="false"/>
<Feature feature="area_um2" name="area_um2" shortname="area_um2" dimension="NONE" isint="false"/>
<Feature feature="time_s" name="time_s" shortname="time_s" dimension="NONE" isint="false"/>
</SpotFeatures>
<EdgeFeatures>
<Feature feature="SPOT_SOURCE_ID" name="SPOT_SOURCE_ID" shortname="SPOT_SOURCE_ID" dimension="NONE" isint="true"/>
<Feature feature="SPOT_TARGET_ID" name="SPOT_TARGET_ID" shortname="SPOT_TARGET_ID" dimension="NONE" isint="true"/>
</EdgeFeatures>
<TrackFeatures>
<Feature feature="TRACK_ID" name="TRACK_ID" shortname="TRACK_ID" dimension="NONE" isint="true"/>
<Feature feature="TRACK_INDEX" name="TRACK_INDEX" shortname="TRACK_INDEX" dimension="NONE" isint="true"/>
</TrackFeatures>
</FeatureDeclarations>
<AllSpots nspots="25">
<SpotsInFrame frame="0">
<Spot ID="0" name="ID0" FRAME="0" POSITION_X="8.3226375" POSITION_Y="4.5946" POSITION_Z="0.0" POSITION_T="0.0" RADIUS="1.6050920974511262" QUALITY="0.999" VISIBILITY="1" particle="1" area="518" major_axis="27.807" minor_axis="23.812" orientation="0.4063" intensity="899.144775390625" background="967.0" parent="-1" interpolated="0" y_um="4.5946" x_um="8.3226375" area_um2="8.09375" time_s="0.0"/>
<Spot ID="1" name="ID1" FRAME="0" POSITION_X="6.2834875" POSITION_Y="6.228125" POSITION_Z="0.0" POSITION_T="0.0" RADIUS="1.180087179853287" QUALITY="0.9972" VISIBILITY="1" particle="2" area="280" major_axis="21.075" minor_axis="16.995" orientation="-1.5092" intensity="891.7178344726562" background="943.0" parent="-1" interpolated="0" y_um="6.228125" x_um="6.2834875" area_um2="4.375" time_s="0.0"/>
<Spot ID="2" name="ID2" FRAME="0" POSITION_X="4.575925" POSITION_Y="6.2074125" POSITION_Z="0.0" POSITION_T="0.0" RADIUS="0.8194113229440593" QUALITY="0.9807" VISIBILITY="1" particle="3" area="135" major_axis="13.309" minor_axis="13.037" orientation="-1.3831" intensity="866.3037109375" background="941.5" parent="-1" interpolated="0" y_um="6.2074125" x_um="4.575925" area_um2="2.109375" time_s="0.0"/>
</SpotsInFrame>
<SpotsInFrame frame="1">
<Spot ID="3" name="ID3" FRAME="1" POSITION_X="8.3025875" POSITION_Y="4.4357125" POSITION_Z="0.0" POSITION_T="300.0" RADIUS="1.6128200771190084" QUALITY="0.9988" VISIBILITY="1" particle="1" link_score="1.0" area="523" major_axis="28.068" minor_axis="23.832" orientation="0.4196" intensity="904.8795166015625" background="954.5" parent="-1" interpolated="0" y_um="4.4357125" x_um="8.3025875" area_um2="8.171875" time_s="300.0"/>
<Spot ID="4" name="ID4" FRAME="1" POSITION_X="6.2977" POSITION_Y="6.0856875" POSITION_Z="0.0" POSITION_T="300.0" RADIUS="1.1863922319237215" QUALITY="0.9974" VISIBILITY="1" particle="2" link_score="1.0" area="283" major_axis="20.711" minor_axis="17.49" orientation="-1.5178" intensity="882.7208251953125" background="932.5" parent="-1" interpolated="0" y_um="6.0856875" x_um="6.2977" area_um2="4.421875" time_s="300.0"/>
<Spot ID="5" name="ID5" FRAME="1" POSITION_X="4.535975" POSITION_Y="5.9982" POSITION_Z="0.0" POSITION_T="300.0" RADIUS="0.8314621362728554" QUALITY="0.9895" VISIBILITY="1" particle="3" link_score="1.0" area="139" major_axis="13.808" minor_axis="12.84" orientation="-0.8379" intensity="846.5611572265625" background="933.0" parent="-1" interpolated="0" y_um="5.9982" x_um="4.535975" area_um2="2.171875" time_s="300.0"/>
</SpotsInFrame>
<SpotsInFrame frame="2">
<Spot ID="6" name="ID6" FRAME="2" POSITION_X="8.2678625" POSITION_Y="4.4552375" POSITION_Z="0.0" POSITION_T="600.0" RADIUS="1.6159009205707533" QUALITY="0.9989" VISIBILITY="1" particle="1" link_score="1.0" area="525" major_axis="28.297" minor_axis="23.728" orientation="0.411" intensity="906.5390625" background="978.0" parent="-1" interpolated="0" y_um="4.4552375" x_um="8.2678625" area_um2="8.203125" time_s="600.0"/>
<Spot ID="7" name="ID7" FRAME="2" POSITION_X="6.2618875" POSITION_Y="6.1404" POSITION_Z="0.0" POSITION_T="600.0" RADIUS="1.1884864828598478" QUALITY="0.9972" VISIBILITY="1" particle="2" link_score="1.0" area="284" major_axis="21.13" minor_axis="17.165" orientation="-1.4928" intensity="881.2147827148438" background="937.5" parent="-1" interpolated="0" y_um="6.1404" x_um="6.2618875" area_um2="4.4375" time_s="600.0"/>
<Spot ID="8" name="ID8" FRAME="2" POSITION_X="4.485925" POSITION_Y="5.954475" POSITION_Z="0.0" POSITION_T="600.0" RADIUS="0.8666097089895087" QUALITY="0.9927" VISIBILITY="1" particle="3" link_score="1.0" area="151" major_axis="14.291" minor_axis="13.525" orientation="-1.2979" intensity="840.9801025390625" background="945.5" parent="-1" interpolated="0" y_um="5.954475" x_um="4.485925" area_um2="2.359375" time_s="600.0"/>
</SpotsInFrame>
<SpotsInFrame frame="3">
<Spot ID="9" name="ID9" FRAME="3" POSITION_X="8.2924625" POSITION_Y="4.5043" POSITION_Z="0.0" POSITION_T="900.0" RADIUS="1.6143612337794122" QUALITY="0.9991" VISIBILITY="1" particle="1" link_score="1.0" area="524" major_axis="27.856" minor_axis="24.008" orientation="0.4058" intensity="896.1908569335938" background="959.5" parent="-1" interpolated="0" y_um="4.5043" x_um="8.2924625" area_um2="8.1875" time_s="900.0"/>
<Spot ID="10" name="ID10" FRAME="3" POSITION_X="6.214925" POSITION_Y="6.160075" POSITION_Z="0.0" POSITION_T="900.0" RADIUS="1.1758650297167788" QUALITY="0.997" VISIBILITY="1" particle="2" link_score="1.0" area="278" major_axis="21.166" minor_axis="16.865" orientation="-1.4788" intensity="860.0791625976562" background="940.0" parent="-1" interpolated="0" y_um="6.160075" x_um="6.214925" area_um2="4.34375" time_s="900.0"/>
<Spot ID="11" name="ID11" FRAME="3" POSITION_X="4.4220625" POSITION_Y="5.928675" POSITION_Z="0.0" POSITION_T="900.0" RADIUS="0.9195165225137034" QUALITY="0.9941" VISIBILITY="1" particle="3" link_score="1.0" area="170" major_axis="15.078" minor_axis="14.39" orientation="-1.163" intensity="846.1647338867188" background="952.0" parent="-1" interpolated="0" y_um="5.928675" x_um="4.4220625" area_um2="2.65625" time_s="900.0"/>
</SpotsInFrame>
<SpotsInFrame frame="4">
<Spot ID="12" name="ID12" FRAME="4" POSITION_X="7.9159625" POSITION_Y="4.4662875" POSITION_Z="0.0" POSITION_T="1200.0" RADIUS="1.6296926436742614" QUALITY="0.9986" VISIBILITY="1" particle="1" link_score="1.0" area="534" major_axis="28.371" minor_axis="24.072" orientation="0.3562" intensity="889.494384765625" background="1001.5" parent="-1" interpolated="0" y_um="4.4662875" x_um="7.9159625" area_um2="8.34375" time_s="1200.0"/>
<Spot ID="13" name="ID13" FRAME="4" POSITION_X="6.1153875" POSITION_Y="6.316875" POSITION_Z="0.0" POSITION_T="1200.0" RADIUS="1.1926639526219507" QUALITY="0.9967" VISIBILITY="1" particle="2" link_score="1.0" area="286" major_axis="21.228" minor_axis="17.317" orientation="1.5631" intensity="882.5804443359375" background="927.5" parent="-1" interpolated="0" y_um="6.316875" x_um="6.1153875" area_um2="4.46875" time_s="1200.0"/>
<Spot ID="14" name="ID14" FRAME="4" POSITION_X="4.3227375" POSITION_Y="5.9364375" POSITION_Z="0.0" POSITION_T="1200.0" RADIUS="0.9382567766752586" QUALITY="0.9971" VISIBILITY="1" particle="3" link_score="1.0" area="177" major_axis="15.277" minor_axis="14.826" orientation="-1.4177" intensity="830.1751708984375" background="977.5" parent="-1" interpolated="0" y_um="5.9364375" x_um="4.3227375" area_um2="2.765625" time_s="1200.0"/>
</SpotsInFrame>
<SpotsInFrame frame="5">
<Spot ID="15" name="ID15" FRAME="5" POSITION_X="7.7929125" POSITION_Y="4.5125875" POSITION_Z="0.0" POSITION_T="1500.0" RADIUS="1.6327416503504917" QUALITY="0.9985" VISIBILITY="1" particle="1" link_score="1.0" area="536" major_axis="28.801" minor_axis="23.804" orientation="0.3183" intensity="865.8656616210938" background="1004.0" parent="-1" interpolated="0" y_um="4.5125875" x_um="7.7929125" area_um2="8.375" time_s="1500.0"/>
<Spot ID="16" name="ID16" FRAME="5" POSITION_X="6.0625" POSITION_Y="6.4898625" POSITION_Z="0.0" POSITION_T="1500.0" RADIUS="1.2133355774887802" QUALITY="0.9962" VISIBILITY="1" particle="2" link_score="1.0" area="296" major_axis="21.891" minor_axis="17.358" orientation="-1.4822" intensity="905.1925659179688" background="927.0" parent="-1" interpolated="0" y_um="6.4898625" x_um="6.0625" area_um2="4.625" time_s="1500.0"/>
<Spot ID="17" name="ID17" FRAME="5" POSITION_X="4.176475" POSITION_Y="6.0913" POSITION_Z="0.0" POSITION_T="1500.0" RADIUS="1.0072798827589244" QUALITY="0.9969" VISIBILITY="1" particle="3" link_score="1.0" area="204" major_axis="16.581" minor_axis="15.718" orientation="-0.46" intensity="865.2647094726562" background="946.5" parent="-1" interpolated="0" y_um="6.0913" x_um="4.176475" area_um2="3.1875" time_s="1500.0"/>
</SpotsInFrame>
<SpotsInFrame frame="6">
<Spot ID="18" name="ID18" FRAME="6" POSITION_X="7.6382875" POSITION_Y="4.4039125" POSITION_Z="0.0" POSITION_T="1800.0" RADIUS="1.6327416503504917" QUALITY="0.9986" VISIBILITY="1" particle="1" link_score="1.0" area="536" major_axis="28.394" minor_axis="24.226" orientation="0.443" intensity="888.244384765625" background="1001.5" parent="-1" interpolated="0" y_um="4.4039125" x_um="7.6382875" area_um2="8.375" time_s="1800.0"/>
<Spot ID="19" name="ID19" FRAME="6" POSITION_X="6.0568125" POSITION_Y="6.472225" POSITION_Z="0.0" POSITION_T="1800.0" RADIUS="1.2153834027053576" QUALITY="0.9965" VISIBILITY="1" particle="2" link_score="1.0" area="297" major_axis="21.83" minor_axis="17.457" orientation="-1.5073" intensity="897.6902465820312" background="932.5" parent="-1" interpolated="0" y_um="6.472225" x_um="6.0568125" area_um2="4.640625" time_s="1800.0"/>
<Spot ID="20" name="ID20" FRAME="6" POSITION_X="4.125" POSITION_Y="6.0583" POSITION_Z="0.0" POSITION_T="1800.0" RADIUS="1.0531433946389475" QUALITY="0.9966" VISIBILITY="1" particle="3" link_score="1.0" area="223" major_axis="17.369" minor_axis="16.401" orientation="-0.3923" intensity="875.304931640625" background="963.5" parent="-1" interpolated="0" y_um="6.0583" x_um="4.125" area_um2="3.484375" time_s="1800.0"/>
</SpotsInFrame>
<SpotsInFrame frame="7">
<Spot ID="21" name="ID21" FRAME="7" POSITION_X="7.4985875" POSITION_Y="4.5084625" POSITION_Z="0.0" POSITION_T="2100.0" RADIUS="1.626637921881437" QUALITY="0.9987" VISIBILITY="1" particle="1" link_score="1.0" area="532" major_axis="28.215" minor_axis="24.181" orientation="0.4183" intensity="865.8890991210938" background="988.0" parent="-1" interpolated="0" y_um="4.5084625" x_um="7.4985875" area_um2="8.3125" time_s="2100.0"/>
<Spot ID="22" name="ID22" FRAME="7" POSITION_X="5.9296875" POSITION_Y="6.6102" POSITION_Z="0.0" POSITION_T="2100.0" RADIUS="1.2296226898414837" QUALITY="0.9962" VISIBILITY="1" particle="2" link_score="1.0" area="304" major_axis="21.833" minor_axis="17.871" orientation="-1.4594" intensity="912.5855102539062" background="931.0" parent="-1" interpolated="0" y_um="6.6102" x_um="5.9296875" area_um2="4.75" time_s="2100.0"/>
<Spot ID="23" name="ID23" FRAME="7" POSITION_X="3.995775" POSITION_Y="6.0305875" POSITION_Z="0.0" POSITION_T="2100.0" RADIUS="1.0856985296454766" QUALITY="0.9956" VISIBILITY="1" particle="3" link_score="1.0" area="237" major_axis="17.502" minor_axis="17.321" orientation="1.3732" intensity="862.2362670898438" background="957.0" parent="-1" interpolated="0" y_um="6.0305875" x_um="3.995775" area_um2="3.703125" time_s="2100.0"/>
<Spot ID="24" name="ID24" FRAME="7" POSITION_X="9.4635375" POSITION_Y="4.7083375" POSITION_Z="0.0" POSITION_T="2100.0" RADIUS="0.4886025119029199" QUALITY="0.7759" VISIBILITY="1" particle="4" area="48" major_axis="8.459" minor_axis="7.437" orientation="1.564" intensity="1150.25" background="886.0" parent="1" parent_score="0.9876999855041504" interpolated="0" y_um="4.7083375" x_um="9.4635375" area_um2="0.75" time_s="2100.0"/>
</SpotsInFrame>
</AllSpots>
<AllTracks>
<Track name="Track_0" TRACK_ID="0" TRACK_INDEX="0">
<Edge SPOT_SOURCE_ID="0" SPOT_TARGET_ID="3"/>
<Edge SPOT_SOURCE_ID="3" SPOT_TARGET_ID="6"/>
<Edge SPOT_SOURCE_ID="6" SPOT_TARGET_ID="9"/>
<Edge SPOT_SOURCE_ID="9" SPOT_TARGET_ID="12"/>
<Edge SPOT_SOURCE_ID="12" SPOT_TARGET_ID="15"/>
<Edge SPOT_SOURCE_ID="15" SPOT_TARGET_ID="18"/>
<Edge SPOT_SOURCE_ID="18" SPOT_TARGET_ID="21"/>
<Edge SPOT_SOURCE_ID="18" SPOT_TARGET_ID="24"/>
</Track>
<Track name="Track_1" TRACK_ID="1" TRACK_INDEX="1">
<Edge SPOT_SOURCE_ID="1" SPOT_TARGET_ID="4"/>
<Edge SPOT_SOURCE_ID="4" SPOT_TARGET_ID="7"/>
<Edge SPOT_SOURCE_ID="7" SPOT_TARGET_ID="10"/>
<Edge SPOT_SOURCE_ID="10" SPOT_TARGET_ID="13"/>
<Edge SPOT_SOURCE_ID="13" SPOT_TARGET_ID="16"/>
<Edge SPOT_SOURCE_ID="16" SPOT_TARGET_ID="19"/>
<Edge SPOT_SOURCE_ID="19" SPOT_TARGET_ID="22"/>
</Track>
<Track name="Track_2" TRACK_ID="2" TRACK_INDEX="2">
<Edge SPOT_SOURCE_ID="2" SPOT_TARGET_ID="5"/>
<Edge SPOT_SOURCE_ID="5" SPOT_TARGET_ID="8"/>
<Edge SPOT_SOURCE_ID="8" SPOT_TARGET_ID="11"/>
<Edge SPOT_SOURCE_ID="11" SPOT_TARGET_ID="14"/>
<Edge SPOT_SOURCE_ID="14" SPOT_TARGET_ID="17"/>
<Edge SPOT_SOURCE_ID="17" SPOT_TARGET_ID="20"/>
<Edge SPOT_SOURCE_ID="20" SPOT_TARGET_ID="23"/>
</Track>
</AllTracks>
<FilteredTracks>
<TrackID TRACK_ID="0"/>
<TrackID TRACK_ID="1"/>
<TrackID TRACK_ID="2"/>
</FilteredTracks>
</Model>
<Settings>
<ImageData filename="colony.tif" folder="/data" width="96" height="96" nframes="8" nslices="1" pixelwidth="0.125" pixelheight="0.125" voxeldepth="0.125" timeinterval="300.0"/>
<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true"/>
<SpotFilterCollection/>
<TrackFilterCollection/>
<AnalyzerCollection><SpotAnalyzers/><EdgeAnalyzers/><TrackAnalyzers/></AnalyzerCollection>
</Settings>
<GUIState state="ConfigureViews"/>
</TrackMate>
