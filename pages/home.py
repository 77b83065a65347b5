import streamlit as st

from gcd_app import components, shell

with shell.page("home", "GCD Explorer"):
    with st.container(key="sentence"):
        st.markdown("Sorts images into the categories that you have named, and discovers the ones that you have not.")
    picture, doors = st.columns([7, 4], gap="large")
    with picture:
        components.heaps()
    with doors:
        shell.entrances()
        st.caption(
            "The picture is a real run of Generalized Category Discovery (GCD). Five kinds of photo had some labels, "
            "and the five with dark names had none. We chose these ten because training helps so visibly on them; "
            "the tour also shows a set on which it fails. Photos: Klasson, Zhang and Kjellström, 2019."
        )
