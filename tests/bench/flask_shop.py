"""A Flask application that renders a page and a JSON document. It serves on loopback, and prints its port."""

import logging

from flask import Flask, jsonify, render_template_string, request, session, url_for
from werkzeug.serving import make_server

PAGE = """<ul>{% for item in items %}<li><a href="{{ url_for('item', number=item.number) }}">{{ item.name|title }}</a>
{{ '%.2f'|format(item.price) }}{% endfor %}</ul>"""

app = Flask(__name__)
app.secret_key = "for the benchmark only"


def item_at(number):
    return {"number": number, "name": f"item <{number}> of the shop", "price": number * 1.1}


@app.route("/")
def index():
    session["query"] = request.args.get("q")
    return render_template_string(PAGE, items=map(item_at, range(40)))


@app.route("/items/<int:number>")
def item(number):
    return jsonify(item_at(number) | {"next": url_for("item", number=number + 1)})


logging.getLogger("werkzeug").disabled = True
server = make_server("127.0.0.1", 0, app)
print(server.port, flush=True)
server.serve_forever()
