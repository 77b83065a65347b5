from gcd_app import components, shell

with shell.page("lab", "Train it live, in your browser"):
    components.lab()
