"""Writes small files in formats that no installed library writes, from (position, time, channel, y, x)."""

import json
import struct

import numpy as np
import tifffile


def write_czi(path, whole, times, left_out=(), tiles=1):
    def segment(name, data):
        return struct.pack("<16sqq", name, len(data), len(data)) + data

    def place(name, data):
        body.extend(segment(name, data))
        return 544 + len(body) - len(data) - 32

    body, entries, (height, width) = bytearray(), [], whole.shape[-2:]
    for s, t, c, m in np.ndindex(*whole.shape[:3], tiles):
        if t in left_out:
            continue
        left, wide = m * width // tiles, width // tiles
        spans = {
            "X": (1000 * s + left, wide),
            "Y": (0, height),
            "C": (c, 1),
            "T": (t, 1),
            "S": (s, 1),
            "M": (m, 1),
        }
        entry = struct.pack("<2siqiiBB4si", b"DV", 1, 544 + len(body), 0, 0, 0, 0, b"", len(spans))
        entry += b"".join(struct.pack("<4siifi", a.encode(), at, n, 0, n) for a, (at, n) in spans.items())
        pixels = whole[s, t, c, :, left : left + wide].astype("<u2").tobytes()
        place(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(pixels)) + entry.ljust(240, b"\0") + pixels)
        entries.append(entry)
    xml = (
        b"<ImageDocument><Metadata><Information><Image><Dimensions><Channels>"
        b'<Channel Id="Channel:0" Name="DAPI"/><Channel Id="Channel:1" Name="EGFP"/>'
        b"</Channels></Dimensions></Image></Information><Scaling><Items>"
        b'<Distance Id="X"><Value>2e-07</Value></Distance><Distance Id="Y"><Value>2e-07</Value></Distance>'
        b"</Items></Scaling></Metadata></ImageDocument>"
    )
    metadata = place(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    stamps = struct.pack(f"<ii{len(times)}d", 8 + 8 * len(times), len(times), *times)
    entry = struct.pack("<2s10sqi16s8s80s", b"A1", b"", 544 + len(body), 0, b"", b"CZTIMS", b"TimeStamps")
    place(b"ZISRAWATTACH", struct.pack("<i12x", len(stamps)) + entry + bytes(112) + stamps)
    attachments = place(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    directory = place(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    header = struct.pack("<iiii16s16siqqiq", 1, 0, 0, 0, b"", b"", 0, directory, metadata, 0, attachments)
    path.write_bytes(segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + body)


def write_lif(path, whole, times):
    _, length, channels, height, width = whole.shape
    plane = 2 * height * width
    described = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" '
        f'Max="65535" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{c * plane}" BitInc="0"/>'
        for c in range(channels)
    )
    axes = (1, width, 2e-7, "m", 2), (2, height, 2e-7, "m", 2 * width), (4, length, 9, "s", channels * plane)
    dimensions = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{n}" Origin="0" Length="{step * (n - 1)}" '
        f'Unit="{unit}" BitInc="0" BytesInc="{stride}"/>'
        for axis, n, step, unit, stride in axes
    )
    stamps = " ".join(f"{133 * 10**15 + round(time * 1e7):x}" for time in np.repeat(times, channels))
    images = "".join(
        f'<Element Name="Series{n}"><Data><Image><ImageDescription><Channels>{described}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription><TimeStampList>{stamps}</TimeStampList>"
        f'</Image></Data><Memory Size="{length * channels * plane}" MemoryBlockID="MemBlock_{n}"/></Element>'
        for n in range(len(whole))
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project">'
        f"<Children>{images}</Children></Element></LMSDataContainerHeader>"
    )
    content = struct.pack("<IIBI", 112, 2 * len(xml) + 5, 42, len(xml)) + xml.encode("utf-16-le")
    for n, stack in enumerate(whole.astype("<u2")):
        name = f"MemBlock_{n}"
        content += struct.pack("<IIBQBI", 112, 14 + 2 * len(name), 42, stack.nbytes, 42, len(name))
        content += name.encode("utf-16-le") + stack.tobytes()
    path.write_bytes(content)


def write_spe(path, regions, times=None):
    """From (region, time, y, x). Version 2 without `times`."""
    count, length, height, width = regions.shape
    frames = [frame.astype("<u2").tobytes() for frame in regions.swapaxes(0, 1)]
    footer, size = "", 2 * height * width
    if times is not None:
        frames = [frame + struct.pack("<q", round(t * 1e6)) for frame, t in zip(frames, times, strict=True)]
        region = f'<DataBlock type="Region" width="{width}" height="{height}" size="{size}" stride="{size}"/>'
        footer = (
            '<SpeFormat version="3.0" xmlns="http://www.princetoninstruments.com/spe/2009"><DataFormat>'
            f'<DataBlock type="Frame" count="{length}" pixelFormat="MonochromeUnsigned16" metaFormat="1" '
            f'size="{count * size}" stride="{len(frames[0])}">{region * count}</DataBlock></DataFormat>'
            '<MetaFormat><MetaBlock id="1"><TimeStamp event="ExposureStarted" type="Int64" bitDepth="64" '
            'resolution="1000000"/></MetaBlock></MetaFormat></SpeFormat>'
        )
    header, pixels = bytearray(4100), b"".join(frames)
    fields = {42: ("H", width), 108: ("h", 3), 656: ("H", height), 678: ("Q", 4100 + len(pixels))}
    for offset, (code, value) in (fields | {1446: ("i", length), 1992: ("f", 3 if footer else 2.5)}).items():
        struct.pack_into("<" + code, header, offset, value)
    path.write_bytes(header + pixels + footer.encode())


def write_ome_set(folder, whole, companion=False):
    """A file for each position and half of the time, all described in each, or in a companion."""
    half, (height, width) = whole.shape[1] // 2, whole.shape[-2:]
    start = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">'
    images = "".join(
        f'<Image ID="Image:{p}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="{width}" '
        f'SizeY="{height}" SizeC="1" SizeZ="1" SizeT="{2 * half}" PhysicalSizeX="{p + 1}"><Channel/>'
        + "".join(
            f'<TiffData FirstT="{half * n}" PlaneCount="{half}">'
            f'<UUID FileName="s{p}_{n}.ome.tif">urn:uuid:{p}{n}</UUID></TiffData>'
            for n in range(2)
        )
        + "</Pixels></Image>"
        for p in range(len(whole))
    )
    if companion:
        (folder / "set.companion.ome").write_text(start.format("urn:uuid:c") + images + "</OME>")
        images = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:c"/>'
    for p, n in np.ndindex(len(whole), 2):
        tifffile.imwrite(
            folder / f"s{p}_{n}.ome.tif", whole[p, half * n : half * (n + 1), 0], photometric="minisblack",
            description=start.format(f"urn:uuid:{p}{n}") + images + "</OME>", metadata=None,
        )  # fmt: skip


def write_micro_manager(path, frames, times):
    with tifffile.TiffWriter(path) as file:
        for frame, time in zip(frames, times, strict=True):
            noted = json.dumps({"ElapsedTime-ms": time * 1000, "PixelSizeUm": 0.2})
            file.write(frame, metadata=None, extratags=[(51123, "s", 0, noted, False)])


def write_micro_manager_stacks(folder, whole, times):
    """A file for each position, with its index of planes."""
    positions, length, channels, height, width = whole.shape
    counts = {"Positions": positions, "Frames": length, "Channels": channels, "Slices": 1}
    about = {"MicroManagerVersion": "2.0", "Prefix": "run", "ChNames": ["BF", "GFP"], "Interval_ms": 9}
    summary = json.dumps(counts | about).encode().ljust(256)
    for p, stack in enumerate(whole.astype("<u2")):
        body, index = b"", b""
        for t, c in np.ndindex(length, channels):
            at, pixels = 296 + len(body), stack[t, c].tobytes()
            noted = json.dumps({"ElapsedTime-ms": 1000 * times[t] * p + c, "PixelSizeUm": 0.2})
            tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: at + 162, 274: 1, 277: 1}
            tags |= {278: height, 279: len(pixels), 284: 1, 296: 3}
            end = at + 162 + len(pixels)
            body += struct.pack("<H", 13) + b"".join(
                struct.pack("<HHII", k, 4, 1, v) for k, v in tags.items()
            )
            following = end + 80 if (t, c) != (length - 1, channels - 1) else 0
            body += (
                struct.pack("<HHIII", 51123, 2, 80, end, following) + pixels + noted.encode().ljust(80, b"\0")
            )
            index += struct.pack("<5I", c, 0, t, p, at)
        header = struct.pack("<2sH9I", b"II", 42, 296, 54773648, 296 + len(body), 0, 0, 0, 0, 2355492, 256)
        index = struct.pack("<II", 3453623, length * channels) + index
        (folder / f"run_MMStack_Pos{p}.ome.tif").write_bytes(header + summary + body + index)
