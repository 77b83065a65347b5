import streamlit as st

from gcd_app import address, channel, site
from gcd_app.mounting import mount
from gcd_core.support.files import assets, read_json

if st.query_params.keys() & set(address.SHARED):
    st.switch_page("pages/evolution.py", query_params=st.query_params.to_dict())
site.enter("home", "GCD Explorer")
st.title("GCD Explorer", anchor=False)
with st.container(key="sentence"):
    st.markdown("Sorts images into the categories that you have named, and discovers the ones that you have not.")
picture, doors = st.container(key="front").columns([7, 4], gap="large")
with doors:
    for number, (title, entrance) in enumerate(site.ENTRANCES.items()):
        with st.container(border=True, key=f"door-{number}", gap=None):
            st.page_link(f"pages/{next(iter(entrance.pages))}.py", label=f"**{title} →**", width="stretch")
            st.markdown(entrance.about)
with picture:
    mount("heaps", {"id": "heaps", "heaps": read_json(assets() / "demo/front-door.json")}, "heaps", "lesson")
    st.caption(
        "This is a real run of Generalized Category Discovery (GCD). Five kinds of photo had some labels, and the five "
        "with a star had none. We chose these ten because training helps so visibly on them. The tour also shows a set "
        "on which training fails. Photos: Klasson, Zhang and Kjellström, 2019."
    )
with st.container(key="unseen"):
    channel.receive()
    channel.reply()
