"""The classes of COCO, on which most published detectors were trained."""

COCO_CLASSES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
).split(",")
STOP_SIGN = COCO_CLASSES.index("stop sign")


def is_coco(names: list[str]) -> bool:
    """Copies of the list spell a few names differently, so most of them must agree, not all."""
    agreeing = sum(name.replace("_", " ") == own for name, own in zip(names, COCO_CLASSES, strict=False))
    return len(names) == len(COCO_CLASSES) and agreeing >= 60
