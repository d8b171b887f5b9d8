"""Faster R-CNN: its region proposal networks, its second stage and its losses."""
